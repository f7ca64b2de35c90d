"""The statistics that advice rests on."""
