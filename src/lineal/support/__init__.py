"""What every layer uses and none owns: messages, safe writes, rows set aside, pandas indexes."""
