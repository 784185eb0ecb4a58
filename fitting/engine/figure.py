"""A figure that a notebook shows even if nothing has imported pyplot. It loads slowly, so import it late."""

import io

import matplotlib.figure


class Figure(matplotlib.figure.Figure):
    def _repr_png_(self) -> bytes:
        self.savefig(picture := io.BytesIO(), format="png", dpi=90)
        return picture.getvalue()
