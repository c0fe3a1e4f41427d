import base64
import struct

from support.making import event_file, message, numbered_step, pick, rows, save, tagged


def summary(step, wall_time=1.7e9, **value):
    return message("Event", wall_time=wall_time, step=step, summary={"value": [{"tag": "loss", **value}]})


def test_scalars_in_all_three_encodings(tmp_path, lake):
    plugin = {"plugin_data": {"plugin_name": "scalars"}}
    content = base64.b64encode(struct.pack("<d", 0.1)).decode()
    events = [
        summary(0, simple_value=0),
        summary(1, tensor={"dtype": "DT_FLOAT", "float_val": [1.5]}, metadata=plugin),
        summary(2, tensor={"dtype": "DT_DOUBLE", "tensor_content": content}),
        summary(3, tensor={"dtype": "DT_INT64", "int64_val": [7]}),
        summary(4, tensor={"dtype": "DT_FLOAT", "float_val": [9]}, metadata={"plugin_data": {"plugin_name": "other"}}),
        summary(5, histo={}),
    ]
    for count in (2, 6):  # the plugin is remembered from one conversion to the next
        lake.convert(save(tmp_path / "run" / "events", event_file(*events[:count])))
    assert rows(lake, "SELECT step, value FROM scalars ORDER BY step") == [(0, 0), (1, 1.5), (2, 0.1), (3, 7)]


def test_real_scalars_and_hyperparameters(real_lake):
    assert rows(real_lake, "SELECT value FROM scalars WHERE run = 'summaries' ORDER BY step") == [(128,), (64,), (32,)]
    assert rows(real_lake, "SELECT run, width, optimizer FROM runs WHERE width > 0") == [
        ("narrow", 64, "sgd"),
        ("wide", 1024, "sgd"),
    ]
    found = real_lake.query("step_metrics", run="wide", label="width")
    assert pick(found, "step", "value_step", "tag", "label_value") == [
        (step, step, "training/loss", "1024") for step in range(10, 60, 10)
    ]


def test_a_restart_marks_what_it_repeats_or_abandons(tmp_path, lake):
    def start(step, wall_time):
        return message("Event", wall_time=wall_time, step=step, session_log={"status": "START"})

    def losses(steps, wall_time):
        return [summary(step, wall_time + step, simple_value=wall_time) for step in steps]

    save(tmp_path / "tf1" / "a", event_file(start(0, 10), *losses([1, 2, 3], 10)))
    save(tmp_path / "tf1" / "b", event_file(start(2, 20), *losses([2], 20)))
    save(tmp_path / "tf2" / "a", event_file(*losses([1, 2, 3], 10), tagged(numbered_step(1), "step2")))
    save(tmp_path / "tf2" / "b", event_file(*losses([2], 20), tagged(numbered_step(5), "step2")))
    lake.convert(tmp_path / "tf1", tmp_path / "tf2")
    marked = rows(lake, "SELECT run, step, value FROM marked_scalars WHERE is_superseded ORDER BY ALL")
    assert marked == [("tf1", 2, 10), ("tf1", 3, 10), ("tf2", 2, 10)]
    assert rows(lake, "SELECT count(*) FROM marked_scalars") == [(8,)]
    assert rows(lake, "SELECT duration_ns, is_superseded FROM steps ORDER BY 1") == [(2000, True), (6000, False)]
    assert pick(lake.query("step_metrics"), "duration_ns", "value") == [(6000, 20)]
