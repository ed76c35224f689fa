"""Planning: pure functions from shapes, strides, dtypes and a device description to launches."""
