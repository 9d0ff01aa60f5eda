"""The read options of a spectrum that is processed without being stored."""

SPECTRUM_OPTION_NAMES = (
    *("z", "frame", "medium", "wave_unit", "flux_unit", "uncertainty", "flags", "object", "trace"),
    *("column", "corrections", "host_light", "z_frame", "equinox", "ebv_scale", "max_bad_rows"),
)
