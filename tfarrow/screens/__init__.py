"""Answers as text for people: the screen of a summary, and the table and the comment of a comparison."""
