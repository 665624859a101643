"""The napari plugin, whose parts `napari.yaml` lists. It needs `pip install 'slic-rs[napari]'`.

A `Session` holds the work on one scan, and knows nothing of napari or Qt. A `Controller` changes it, with `Worker`s for
all that takes time, and shows it through `Layers`. The `Panel` connects its `Controls` to the controller.
"""
