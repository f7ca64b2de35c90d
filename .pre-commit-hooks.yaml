- id: calibrate-check
  name: calibrate check
  description: Judges fleet.toml and its sources, or the files in args, by replaying the known incidents.
  entry: calibrate check
  language: python
  # The files are layers of one config, so they are named in args and not by what has changed.
  pass_filenames: false
  files: (\.toml|\.ya?ml|\.json|\.env(\.\w+)?)$
