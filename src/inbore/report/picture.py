"""The figure that every report draws on."""

import io

from matplotlib.figure import Figure


class Picture(Figure):
    def png(self) -> bytes:
        buffer, quick = io.BytesIO(), {"compress_level": 3}
        self.savefig(buffer, format="png", dpi=110, metadata={"Software": None}, pil_kwargs=quick)
        return buffer.getvalue()

    # A notebook shows a plain Figure only once pyplot has been imported.
    _repr_png_ = png
