name: slic-rs
display_name: SLIC
categories: [Annotation, Segmentation, IO]
contributions:
  commands:
    - id: slic-rs.read
      title: Open a scan or a workspace
      python_name: slic_rs.napari._reader:get_reader
    - id: slic-rs.panel
      title: Classify supervoxels
      python_name: slic_rs.napari._panel:Panel
  readers:
    - command: slic-rs.read
      accepts_directories: true
      filename_patterns: [
        "*.tif", "*.tiff", "*.btf", "*.lsm", "*.stk", "*.svs", "*.ndpi", "*.qptiff",
        "*.h5", "*.hdf5", "*.hdf", "*.nxs", "*.nc", "*.ims", "*.mat", "*.zarr",
        "*.nii", "*.nii.gz", "*.dcm", "*.dicom", "*.ima",
        "*.mrc", "*.mrcs", "*.map", "*.rec", "*.st", "*.ccp4", "*.mrc.gz", "*.map.gz",
        "*.npy", "*.png", "*.jpg", "*.jpeg",
      ]
  widgets:
    - command: slic-rs.panel
      display_name: Classify supervoxels
