"""Outlines as GDAL reads them, shapely judges them and rasterio draws them again."""

import json
from pathlib import Path

import numpy as np
import pyogrio
import rasterio
import shapely
import tifffile
import xarray as xr
import zarr
from rasterio import features, warp
from rasterio.crs import CRS
from rasterio.enums import Resampling
from rasterio.transform import Affine
from test_places import ON_THE_MAP, RANDOM, UPSIDE_DOWN, PlaceTest, blocks, column, load_map, save_map
from test_viewers import make_image

FILES = ["out.geojson", "out.fgb"]
NOISE = RANDOM.choice([0, 1, 1, 1, 2, 70_000], (40, 60)).astype("u4")
"""It has parts, holes and rings that touch, in every way."""


def read(name, **selection):
    """The polygons and the properties, in the order of the labels."""
    about, _, geometries, values = pyogrio.raw.read(name, **selection)
    order = np.argsort(values[0])
    properties = {field: column[order] for field, column in zip(about["fields"], values, strict=True)}
    return shapely.from_wkb(geometries)[order], properties


class OutlineTest(PlaceTest):
    def assert_drawn_again(self, name, labels, transform, background=0):
        polygons, properties = read(name)
        self.assertEqual(set(shapely.is_valid_reason(polygons)), {"Valid Geometry"})
        pairs = zip(polygons, properties["label"], strict=True)
        drawn = features.rasterize(pairs, labels.shape, background, transform=transform, dtype="i8")
        np.testing.assert_array_equal(drawn, labels)
        sizes = np.unique(labels[labels != background], return_counts=True)[1]
        np.testing.assert_allclose(shapely.area(polygons), sizes * abs(transform.determinant), rtol=1e-7)

    def assert_outlined(self, arguments, labels, transform, background=0):
        for name in FILES:
            with self.subTest(arguments=arguments, name=name):
                self.slic(f"outlines {arguments} -o {name}")
                self.assert_drawn_again(name, labels, transform, background)


class OnAMap(OutlineTest):
    def test_they_lie_on_the_map_however_it_is_turned(self):
        for transform in [ON_THE_MAP, UPSIDE_DOWN, ON_THE_MAP * Affine.rotation(33) * Affine.shear(10)]:
            save_map("ids.tif", NOISE, transform)
            self.assert_outlined("ids.tif", NOISE, transform)
            for name in FILES:
                self.assertEqual(pyogrio.read_info(name)["crs"], "EPSG:32633")
                self.assertTrue(shapely.is_ccw(shapely.get_exterior_ring(shapely.get_parts(read(name)[0]))).all())

    def test_a_crop_of_a_level_lies_in_place_through_a_workspace(self):
        with rasterio.open("scene.tif", "r+") as file:
            file.build_overviews([2], Resampling.average)
        flags = "--level 1 --crop 3:,5:25 --n-segments 9"
        labels = self.segment(f"scene.tif {flags}")
        self.slic(f"segment scene.tif {flags} -o ws.h5:/sv")
        self.assert_outlined("ws.h5:/sv", labels, ON_THE_MAP * Affine.scale(2) * Affine.translation(5, 3))

    def test_a_system_with_no_code_puts_them_where_it_puts_the_labels(self):
        systems = [
            "+proj=sinu +R=6371007.181 +lon_0=0",
            "+proj=aea +lat_1=29.5 +lat_2=45.5 +lat_0=23 +lon_0=-91 +datum=NAD83",
            "+proj=lcc +lat_1=33 +lat_2=45 +lat_0=5 +lon_0=-97 +x_0=90000 +y_0=700 +datum=WGS84 +units=us-ft",
            "+proj=lcc +lat_1=20 +lat_0=20 +lon_0=3 +k_0=0.999 +ellps=GRS80",
            "+proj=laea +lat_0=12 +lon_0=10 +x_0=4321 +y_0=3210 +ellps=GRS80",
            "+proj=tmerc +lat_0=4 +lon_0=9.5 +k=0.9998 +x_0=30000 +ellps=bessel +towgs84=598,73,418,0.2,0.04,-2.4,6.7",
            "+proj=utm +zone=33 +south +ellps=intl",
            "+proj=stere +lat_0=90 +lat_ts=72 +lon_0=-40 +datum=WGS84",
            "+proj=stere +lat_0=-90 +k=0.99 +lon_0=20 +datum=WGS84",
            "+proj=merc +lat_ts=20 +lon_0=5 +datum=WGS84",
            "+proj=eqc +lat_ts=30 +lon_0=5 +datum=WGS84",
            "+proj=cea +lat_ts=35 +lon_0=5 +datum=WGS84",
            *(f"+proj={name} +lat_0=9 +lon_0=5 +datum=WGS84" for name in ["aeqd", "stere", "sterea", "cass", "ortho"]),
            *(f"+proj={name} +lon_0=5 +datum=WGS84" for name in ["merc", "poly", "robin", "moll", "eqearth"]),
            "+proj=eqdc +lat_0=8 +lat_1=20 +lat_2=50 +lon_0=5 +datum=WGS84",
        ]
        for system in systems:
            save_map("ids.tif", NOISE, crs=system)
            for name in FILES:
                with self.subTest(system=system, name=name):
                    self.assertNotIn("warning", self.slic(f"outlines ids.tif -o {name}"))
                    found = CRS.from_user_input(pyogrio.read_info(name)["crs"])
                    places = [warp.transform(crs, "EPSG:4326", [500_000], [4_100_000]) for crs in [found, system]]
                    np.testing.assert_allclose(*places, atol=1e-8)

    def test_a_system_that_cannot_be_named_is_a_warning(self):
        save_map("ids.tif", NOISE, crs="+proj=omerc +lat_0=4 +lonc=102 +alpha=323 +gamma=323 +datum=WGS84")
        self.assertIn("name none", self.slic("outlines ids.tif -o out.fgb"))
        self.assert_drawn_again("out.fgb", NOISE, ON_THE_MAP)

    def test_longitude_comes_first(self):
        in_degrees = Affine(0.25, 0, 100, 0, -0.25, 50)
        save_map("ids.tif", NOISE, in_degrees, "EPSG:4326")
        centres = {"lat": 49.875 - 0.25 * np.arange(40), "lon": 100.125 + 0.25 * np.arange(60)}
        xr.DataArray(NOISE, centres, name="ids").to_netcdf("ids.nc")
        for labels in ["ids.tif", "ids.nc"]:
            self.assert_outlined(labels, NOISE, in_degrees)
            self.assertEqual([pyogrio.read_info(name)["crs"] for name in FILES], ["EPSG:4326"] * 2)

    def test_nodata_is_no_region(self):
        save_map("ids.tif", NOISE, nodata=2)
        self.assert_outlined("ids.tif", np.where(NOISE == 2, 0, NOISE), ON_THE_MAP)
        self.assert_outlined("ids.tif --background none", NOISE.astype(int), ON_THE_MAP, background=-1)

    def test_the_index_finds_what_a_search_of_all_does(self):
        for shape in [(1, 1), (4, 4), (1, 17), (16, 16), (70, 71)]:
            save_map("ids.tif", 1 + RANDOM.permutation(np.prod(shape)).reshape(shape).astype("u2"))
            self.slic("outlines ids.tif -o out.fgb")
            polygons, properties = read("out.fgb")
            about = pyogrio.read_info("out.fgb")
            self.assertTrue(about["capabilities"]["fast_spatial_filter"])
            self.assertEqual(about["total_bounds"], tuple(shapely.total_bounds(polygons)))
            for polygon in RANDOM.choice(polygons, 5):
                box = polygon.buffer(12).envelope
                expected = properties["label"][shapely.intersects(polygons, box)]
                np.testing.assert_array_equal(read("out.fgb", bbox=box.bounds)[1]["label"], expected)

    def test_background_alone_gives_no_features(self):
        save_map("ids.tif", 0 * NOISE)
        for name in FILES:
            self.slic(f"outlines ids.tif -o {name}")
            self.assertEqual(pyogrio.read_info(name, force_feature_count=True)["features"], 0)


class InPixels(OutlineTest):
    def test_a_crop_of_a_slides_level_is_in_the_pixels_of_the_slide(self):
        slide = blocks(160, 240)
        with tifffile.TiffWriter("slide.ome.tif") as file:
            file.write(slide, subifds=1, metadata={"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25})
            file.write(slide[::4, ::4], subfiletype=1)
        flags = "--level 1 --crop 7:30,11: --n-segments 9"
        labels = self.segment(f"slide.ome.tif {flags}")
        for route in ["sv.tif", "sv.npy", "sv.ome.zarr", "ws.h5:/sv"]:
            self.slic(f"segment slide.ome.tif {flags} -o {route}")
            self.assert_outlined(route, labels, Affine.scale(4) * Affine.translation(11, 7))

    def test_an_ome_zarr_level_covers_the_same_pixels_with_or_without_its_shift(self):
        make_image("0.4")
        flags = "--level 1 --crop 1:,3:,5: --n-segments 9"
        for _ in range(2):
            labels = self.segment(f"img.ome.zarr {flags}")
            self.slic(f"segment img.ome.zarr {flags} -o sv.tif")
            self.assert_outlined("sv.tif --slice 2", labels[2], Affine.scale(2) * Affine.translation(5, 3))
            # QuPath takes the slice from here.
            geometry = json.loads(Path("out.geojson").read_text())["features"][0]["geometry"]
            self.assertEqual(geometry["plane"], {"c": -1, "z": 3, "t": 0})
            group = zarr.open_group("img.ome.zarr")
            pyramids = group.attrs["multiscales"]
            for level in pyramids[0]["datasets"]:
                del level["coordinateTransformations"][1:]
            group.attrs["multiscales"] = pyramids

    def test_slices_and_frames(self):
        movie = RANDOM.integers(0, 3, (3, 4, 9, 11), "u1")
        tifffile.imwrite("movie.tif", movie, imagej=True, metadata={"axes": "TZYX"})
        self.assert_outlined("movie.tif --frame 2 --slice 1", movie[2, 1], Affine.identity())
        self.assert_outlined("movie.tif --frame -1 --slice y=4", movie[2, :, 4], Affine.identity())
        self.assert_outlined("movie.tif --frame 0 --slice x=10", movie[0, :, :, 10], Affine.identity())
        self.assertIn("--frame", self.slic("outlines movie.tif --slice 1 -o none.fgb", 2))

    def test_labels_that_start_at_0_keep_their_first(self):
        np.save("mask.npy", self.scene > 500)
        np.save("scene.npy", self.scene)
        labels = self.segment("scene.npy --mask mask.npy --start-label 0 --n-segments 9")
        self.assert_outlined("plain.npy", labels, Affine.identity(), background=-1)


class Simplified(OutlineTest):
    def test_neighbours_have_no_gaps_or_overlaps(self):
        save_map("tall.tif", blocks(600, 90) + RANDOM.integers(600, size=(600, 90), dtype="u2"))
        self.slic("segment tall.tif -o segments.tif --n-segments 200 --compactness 0.2")
        save_map("noise.tif", NOISE + 1)
        for labels in ["segments.tif", "noise.tif"]:
            self.slic(f"outlines {labels} -o exact.fgb")
            exact, _ = read("exact.fgb")
            for pixels, name in [(1, "out.fgb"), (4, "out.geojson")]:
                with self.subTest(labels=labels, pixels=pixels):
                    self.slic(f"outlines {labels} -o {name} --simplify {pixels}")
                    found, _ = read(name)
                    self.assertTrue(shapely.is_valid(found).all() and shapely.coverage_is_valid(found))
                    self.assertTrue(shapely.union_all(found).equals(shapely.union_all(exact)))
                    self.assertEqual(shapely.area(found).sum(), 100 * load_map(labels).size)
                    self.assertLessEqual(shapely.hausdorff_distance(found, exact).max(), 10 * pixels + 1e-6)
                    self.assertLess(shapely.count_coordinates(found), shapely.count_coordinates(exact))


class Properties(OutlineTest):
    def test_the_table_of_regions_arrives_whole(self):
        self.slic("segment scene.tif -o ids.tif --n-segments 12")
        self.slic("regions scene.tif ids.tif -o t.csv --perimeter --axes")
        for name in FILES:
            self.slic(f"outlines ids.tif -o {name} --table t.csv")
            polygons, properties = read(name)
            self.assertEqual(",".join(properties), Path("t.csv").read_text().splitlines()[0])
            for field, values in properties.items():
                np.testing.assert_array_equal(values, column(field))
            centroids = np.column_stack([column("centroid_x"), column("centroid_y")])
            np.testing.assert_allclose(shapely.get_coordinates(shapely.centroid(polygons)), centroids, rtol=1e-13)
            np.testing.assert_allclose(shapely.area(polygons), column("area_m2"))
            np.testing.assert_allclose(shapely.length(polygons), column("perimeter_crack_m"))

    def test_text_stays_text_and_a_lacking_row_is_a_warning(self):
        np.save("ids.npy", [[1, 2, 3]])
        rows = [
            'label;"a ""name""";code;share;kept',
            '2;"Zoë\\, =1+1";007;0,5;TRUE',
            "1;</a>;12;;FALSE",
            "9;x;1;1;TRUE",
        ]
        Path("t.csv").write_text("\n".join(rows), "utf-16")
        for name in FILES:
            self.assertIn("no row for label 3", self.slic(f"outlines ids.npy -o {name} --table t.csv"))
            _, properties = read(name)
            self.assertEqual(properties['a "name"'].tolist(), ["</a>", "Zoë\\, =1+1", None])
            self.assertEqual(properties["code"].tolist(), ["12", "007", None])
            np.testing.assert_array_equal(properties["share"], [np.nan, 0.5, np.nan])
            np.testing.assert_array_equal(properties["kept"], [0, 1, np.nan])

    def test_a_frame_takes_its_own_rows(self):
        np.save("movie.npy", blocks(3, 30, 40))
        labels = self.segment("movie.npy --frames 0 --n-segments 6")
        self.slic("regions movie.npy plain.npy -o t.csv")
        self.assert_outlined("plain.npy --frame 1 --table t.csv", labels[1], Affine.identity())
        polygons, properties = read("out.fgb")
        np.testing.assert_array_equal(properties["area"], shapely.area(polygons))
