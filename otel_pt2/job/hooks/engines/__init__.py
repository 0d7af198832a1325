"""Serving engines that drive the compiler themselves. None is a dependency.

To add one, name its package in `import_watch.py`, describe it in `model/engines.py`, and give it a
module of its name here, with `HOOKS`. That module is imported when the engine is. Its hooks open
the phases that `model/stages.py` has for engines, and note `EngineKeyMade`, `PieceCompiled` and
`KeyCompared`. They tell `Recorder.startup` of its start. Assembling, rules and reports work from
those alone.
"""
