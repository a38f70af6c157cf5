"""Average pooling as TensorFlow and JAX do it, where the files were made."""

from typing import Any

from foveal.models.keras.library import keras

ops = keras.ops


class AveragePooling2D(keras.layers.AveragePooling2D):  # type: ignore[misc]
    """Padding takes no part in a mean. On torch, Keras before 3.16 counts it if uneven."""

    def call(self, inputs: Any) -> Any:
        first = 1 if self.data_format == "channels_last" else 2
        widths = [(0, 0)] * 4
        for axis, size, stride in zip(
            (first, first + 1), self.pool_size, self.strides, strict=True
        ):
            total = max(0, size - 1 - (inputs.shape[axis] - 1) % stride)
            widths[axis] = total // 2, total - total // 2
        if self.padding == "valid" or all(near == far for near, far in widths):
            return super().call(inputs)
        means, filled = (
            ops.average_pool(
                ops.pad(one, widths), self.pool_size, self.strides, "valid", self.data_format
            )
            for one in (inputs, ops.ones_like(inputs[:1]))
        )
        return means / filled
