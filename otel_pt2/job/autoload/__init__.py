"""Turns the bridge on as Python starts, with no change to the job's code."""
