"""The layers that show a session, on top of its scan's."""

from collections.abc import Callable, Iterator
from typing import Any, Literal
from weakref import WeakSet

import numpy as np
from napari.layers import Image, Labels, Layer, Points
from napari.utils.colormaps import Colormap, CyclicLabelColormap
from napari.viewer import Viewer
from numpy.typing import NDArray

from .._arrays import Array
from .._slabs import Box
from ._layer_data import Canvas, LayerData
from ._reader import METADATA_KEY, Origin
from ._scan import Scan
from ._session import Session

# Okabe and Ito's colours, which people with any kind of colour vision can tell apart. Further classes repeat them.
CLASS_COLOURS = ("#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#0072b2")
# From the bottom up.
ROLES = ("classes", "confidence", "filled", "objects", "supervoxels", "scribbles", "clicks")
# The brush and a click's dot grow by a pixel for so many along the slice's side. A thin brush spills over least.
SIDE_PER_BRUSH_PIXEL = 500
SIDE_PER_DOT_PIXEL = 80

# Those that any `Layers` has added. A duplicate of one is the user's own.
_added: WeakSet[Layer] = WeakSet()


def is_a_scan(layer: Layer) -> bool:
    return isinstance(layer, Image) and layer not in _added


def origin_of(layer: Image) -> Origin | None:
    """The file that a layer shows, if this plugin opened it. Layers that are derived from it copy its metadata."""
    origin = layer.metadata.get(METADATA_KEY)
    data = layer.data[0] if layer.multiscale else layer.data
    return origin if isinstance(origin, Origin) and isinstance(data, LayerData) else None


def scan_of(layer: Image) -> Scan:
    """What a layer shows. Of a pyramid it is the finest level that can be painted on."""
    origin = origin_of(layer)
    is_series = layer.axis_labels[0].lower() in ("t", "time")
    unit = f"{layer.units[-1]:~}" if str(layer.units[-1]) != "pixel" else None
    for level, factors in enumerate(layer.downsample_factors):
        scale, translate = _level_placement(layer, factors)
        if origin is None:
            samples = layer.data[level] if layer.multiscale else layer.data
            scan = Scan.of_array(samples, scale.tolist(), translate.tolist(), unit, is_series)
        else:
            scan = origin.levels[level]
            rank = len(scan.shape)
            if not np.allclose(layer.scale[-rank:], origin.scale, atol=0):
                scan = scan.with_scale(scale[-rank:].tolist())
        if scan.has_small_slices:
            break
    return scan


def _level_placement(layer: Image, factors: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The scale and the origin of a level that is coarser than the layer by these factors."""
    return layer.scale * factors, layer.translate + layer.scale * (factors - 1) / 2


def _style(role: str) -> dict[str, Any]:
    classes = CyclicLabelColormap(colors=["transparent", *CLASS_COLOURS])
    # The less sure a class is, the more it is covered.
    doubt = Colormap([(1, 0, 1, 0.6), (1, 0, 1, 0)], name="doubt")
    styles: dict[str, dict[str, Any]] = {
        "classes": {"colormap": classes, "opacity": 0.3},
        "confidence": {"colormap": doubt, "contrast_limits": (0.5, 1), "rgb": False, "visible": False},
        "filled": {"colormap": classes, "opacity": 0.45},
        "objects": {"opacity": 0.55},
        "supervoxels": {"colormap": CyclicLabelColormap(colors=["transparent", "yellow"]), "opacity": 0.25},
        "scribbles": {"colormap": classes, "opacity": 1},
    }
    return styles[role]


class Layers:
    """Adds, updates and removes the layers. One that the user deletes comes back when it is next needed."""

    def __init__(self, viewer: Viewer, image: Image, session: Session) -> None:
        self._viewer = viewer
        self._image = image
        self._session = session
        self._order = list(session.scan.order)
        self._layers: dict[str, Layer] = {}
        self.on_press: Callable[[], None] = lambda: None
        self.on_release: Callable[[], None] = lambda: None
        self.on_clicks: Callable[[NDArray[np.int64]], None] = lambda clicks: None
        self.on_tool: Callable[[], None] = lambda: None
        # An earlier panel may have left its layers.
        self.remove_all()

    def remove_all(self) -> None:
        for layer in [layer for layer in self._viewer.layers if layer in _added]:
            self._viewer.layers.remove(layer)

    def get(self, role: str) -> Any:
        layer = self._layers.get(role)
        return layer if layer is not None and layer in self._viewer.layers else None

    def _factors(self) -> NDArray[np.float64]:
        """How much coarser than the image's layer the scan is, along each axis."""
        shape = [self._session.scan.shape[axis] for axis in self._order]
        factors = np.ones(self._image.ndim)
        factors[-len(shape) :] = np.divide(self._image.level_shapes[0][: self._image.ndim][-len(shape) :], shape)
        return factors

    def _placement(self) -> dict[str, Any]:
        rank = len(self._order)
        scale, translate = _level_placement(self._image, self._factors())
        placement = {"scale": scale[-rank:], "translate": translate[-rank:], "units": self._image.units[-rank:]}
        placement["axis_labels"] = self._image.axis_labels[-rank:]
        if self._image.ndim == rank:
            placement |= {key: getattr(self._image, key) for key in ("rotate", "shear", "affine")}
        return placement

    def follow_the_image(self) -> None:
        """Move the layers to where the scan's layer now lies."""
        for layer in self._layers.values():
            for key, value in self._placement().items():
                setattr(layer, key, value)

    def _add(self, role: str, kind: type[Layer], data: Any, **style: Any) -> Any:
        layer = kind(data, name=role, **self._placement(), **style)
        _added.add(layer)
        layers = self._viewer.layers
        above = [layers.index(other) for other in map(self.get, ROLES[ROLES.index(role) + 1 :]) if other is not None]
        # napari selects a new layer, which would take the brush out of the user's hand.
        active = layers.selection.active
        layers.insert(min(above, default=len(layers)), layer)
        layers.selection.active = active
        self._layers[role] = layer
        return layer

    def show(self, role: str, source: Array | None) -> None:
        """Show a stored array of the labels' shape, or with None remove the layer."""
        layer = self.get(role)
        if source is None:
            if layer is not None:
                self._viewer.layers.remove(layer)
        elif layer is None:
            kind = Image if role == "confidence" else Labels
            self._add(role, kind, LayerData(source, self._order), **_style(role)).editable = False
        else:
            layer.data.source = source
            layer.refresh(extent=False)

    def set_visible(self, **roles: bool) -> None:
        for role, is_visible in roles.items():
            if (layer := self.get(role)) is not None:
                layer.visible = is_visible

    def is_visible(self, role: str) -> bool:
        layer = self.get(role)
        return layer is not None and layer.visible

    def tool(self) -> int | Literal["clicks"] | None:
        """What the mouse does on the canvas: it draws a class, erases as class 0, or marks objects."""
        active = self._viewer.layers.selection.active
        if active is None:
            return None
        if active is self.get("scribbles"):
            return {"paint": int(active.selected_label), "erase": 0}.get(active.mode)
        return "clicks" if active is self.get("clicks") and active.mode == "add" else None

    def _side(self) -> int:
        return max(self._session.scan.shape[axis] for axis in self._order[-2:])

    def scribbles(self) -> Labels:
        if (layer := self.get("scribbles")) is None:
            layer = self._add("scribbles", Labels, Canvas(self._session.scribbles, self._order), **_style("scribbles"))
            layer.brush_size = 1 + self._side() // SIDE_PER_BRUSH_PIXEL
            layer.mouse_drag_callbacks.append(self._follow_stroke)
            layer.events.mode.connect(self._tell_of_tool)
            layer.events.selected_label.connect(self._tell_of_tool)
        return layer

    def clicks(self) -> Points:
        if (layer := self.get("clicks")) is None:
            size = 1 + self._side() // SIDE_PER_DOT_PIXEL
            points = self._session.clicks[:, self._order]
            layer = self._add("clicks", Points, points, ndim=len(self._order), size=size, border_color="black")
            layer.events.data.connect(self._tell_of_clicks)
            layer.events.mode.connect(self._tell_of_tool)
        return layer

    def _tell_of_tool(self) -> None:
        self.on_tool()

    def _tell_of_clicks(self) -> None:
        self.on_clicks(self._voxels(self._layers["clicks"].data))

    def _voxels(self, positions: Any) -> NDArray[np.int64]:
        """The voxels at those of some positions in a layer that are within the scan."""
        voxels = np.round(positions).astype(np.int64)[:, np.argsort(self._order)]
        inside: NDArray[np.int64] = voxels[np.all((voxels >= 0) & (voxels < self._session.scan.shape), axis=1)]
        return inside

    def _follow_stroke(self, layer: Labels, event: Any) -> Iterator[None]:
        """Gives a stroke all of each supervoxel that it passes through, by erasing the other classes there.

        This runs before napari's brush for each event, so the erasure is a part of the stroke's step in the history.
        """
        if layer.mode not in ("paint", "erase") or event.button != 1 or self._viewer.dims.ndisplay != 2:
            return
        path = [np.array([layer.world_to_data(event.position)])]
        self.on_press()
        try:
            yield
            while event.type == "mouse_move":
                start = path[-1][-1]
                end = layer.world_to_data(event.position)
                path.append(np.linspace(start, end, int(np.abs(end - start).max()) + 2))
                yield
            class_value = 0 if layer.mode == "erase" else layer.selected_label
            overruled = self._session.overruled(self._voxels(np.concatenate(path)), class_value)
            layer.data_setitem(tuple(overruled[:, self._order].T), 0)
        finally:
            self.on_release()

    def in_view(self) -> Box:
        """The box of the scan that the canvas shows."""
        image = self._image
        factors = self._factors()
        corners = (image.corner_pixels + np.array([[0], [1]])) * image.downsample_factors[image.data_level][
            : image.ndim
        ]
        point = image.world_to_data(self._viewer.dims.point)
        displayed = [axis - self._viewer.dims.ndim + image.ndim for axis in self._viewer.dims.displayed]
        box = []
        for axis, length in enumerate(self._session.scan.shape):
            own = image.ndim - len(self._order) + self._order.index(axis)
            if own in displayed:
                start, stop = corners[:, own] / factors[own]
            else:
                start = stop = round(point[own] / factors[own])
            start = min(max(int(start), 0), length - 1)
            box.append((start, min(max(int(stop), start + 1), length)))
        return box
