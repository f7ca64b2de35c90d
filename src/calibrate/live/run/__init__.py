"""`calibrate run` and `calibrate stop`: one agent process under a guard."""
