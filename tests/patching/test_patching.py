import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from labapp.patching.apply import apply_patch, paint
from labapp.patching.layout import draw_layout
from labapp.patching.sampling import median_filtered
from labapp.recipes.placement import Placement

SQUARE = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])
PATCH = torch.rand(3, 60, 60, generator=torch.Generator().manual_seed(0))
EXTENT = np.array([0, 0, 200, 100])


def painted(corners, patch=PATCH, **options):
    return paint(torch.zeros(1, 3, 40, 50), [patch], np.array([0]), np.array([corners]), **options)[0]


@given(st.sampled_from([1, 2, 3, 5, 10, 20, 30]), st.integers(0, 20), st.integers(0, 10))
def test_shrinking_is_the_exact_mean_and_touches_nothing_else(side, left, top):
    expected = torch.zeros(3, 40, 50)
    expected[:, top : top + side, left : left + side] = torch.nn.functional.adaptive_avg_pool2d(PATCH, side)
    assert torch.allclose(painted(SQUARE * side + (left, top)), expected, atol=2e-4)


def test_point_sampling_keeps_the_contrast_that_averaging_loses():
    corners = SQUARE * 20 + 5
    assert torch.allclose(painted(corners, averaged=False)[:, 5:25, 5:25], PATCH[:, 1::3, 1::3], atol=1e-3)


@given(st.lists(st.floats(-4, 4), min_size=8, max_size=8), st.integers(0, 3))
def test_any_perspective_matches_opencv(nudges, turns):
    corners = np.roll(SQUARE * 28 + (10, 6) + np.reshape(nudges, (4, 2)), turns, 0)
    smooth = cv2.resize(np.random.default_rng(0).random((3, 3, 3), np.float32), (60, 60))
    warp = cv2.getPerspectiveTransform(np.float32(SQUARE * 60 - 0.5), np.float32(corners - 0.5))
    expected = cv2.warpPerspective(smooth, warp, (50, 40))
    inside = cv2.erode(cv2.warpPerspective(np.ones((60, 60)), warp, (50, 40)), np.ones((5, 5))) == 1
    found = painted(corners, torch.from_numpy(smooth).permute(2, 0, 1)).permute(1, 2, 0).numpy()
    assert np.abs(found - expected)[inside].max() < 0.03


@given(st.lists(st.tuples(st.integers(0, 1), st.floats(-30, 60), st.floats(-30, 50), st.floats(0.5, 40)), max_size=6))
def test_a_batch_equals_painting_one_copy_at_a_time(copies):
    images = torch.rand(2, 3, 40, 50, generator=torch.Generator().manual_seed(1))
    patches = [PATCH if index % 3 else 1 - PATCH for index in range(len(copies))]
    image = np.array([copy[0] for copy in copies], int)
    corners = np.array([SQUARE * side + (x, y) for _, x, y, side in copies]).reshape(-1, 4, 2)
    one_by_one = images
    for index, patch in enumerate(patches):
        one_by_one = paint(one_by_one, [patch], image[index : index + 1], corners[index : index + 1])
    assert torch.allclose(paint(images, patches, image, corners), one_by_one, atol=1e-5)


def test_the_gradient_equals_finite_differences():
    settings = Placement(size=0.5, rotation_deg=30, contrast=(0.8, 1.2), brightness=0.05, noise=0.05)
    boxes = np.array([[2.0, 2, 14, 18], [6, 4, 18, 20]])
    layout = draw_layout([boxes], [np.array([0, 0, 20, 20])], (12, 12), settings, np.random.default_rng(0))
    weights = torch.randn(1, 3, 20, 20, generator=torch.Generator().manual_seed(0))

    def loss(patch):
        return (apply_patch(torch.zeros(1, 3, 20, 20), patch, layout, settings) * weights).sum()

    patch, direction = (0.4 + 0.2 * PATCH[:, :12, :12]).requires_grad_(), PATCH[:, 20:32, :12] - 0.5
    (gradient,) = torch.autograd.grad(loss(patch), patch)
    slope = (loss(patch + 0.1 * direction) - loss(patch - 0.1 * direction)).item() / 0.2
    assert (gradient * direction).sum().item() == pytest.approx(slope, rel=1e-3)


def layouts(settings, count=2000, shape=(30, 30)):
    people = [np.array([[20.0, 10, 50, 50]])] * count
    return draw_layout(people, [EXTENT] * count, shape, settings, np.random.default_rng(0))


def sides(layout):
    return np.linalg.norm(layout.corners[:, [1, 3]] - layout.corners[:, :1], axis=2)


def test_size_place_and_turn_follow_the_settings():
    layout = layouts(Placement(size=0.2, rotation_deg=20, raise_by=0.05), shape=(15, 30))
    assert np.allclose(sides(layout), (10, 5))
    assert np.allclose(layout.corners.mean(1), (35, 20))
    turns = np.degrees(np.arctan2(*(layout.corners[:, 1] - layout.corners[:, 0]).T[::-1]))
    assert (turns.min(), turns.max()) == pytest.approx((-20, 20), abs=0.2)

    layout = layouts(Placement(size=(0.75, 0.9), size_of="short_side", position="random"))
    assert (sides(layout).min(), sides(layout).max()) == pytest.approx((22.5, 27), abs=0.05)
    assert [*layout.corners.min((0, 1)), *layout.corners.max((0, 1))] == pytest.approx([20, 10, 50, 50], abs=0.1)


def test_people_and_strays_get_a_patch_as_often_as_asked():
    layout = layouts(Placement(probability=0.25, stray_probability=0.5))
    on_person = np.isclose(layout.corners.mean(1), (35, 30)).all(1)
    assert (on_person.sum() / 2000, (~on_person).sum() / 2000) == pytest.approx((0.25, 0.5), abs=0.03)
    assert ((layout.corners >= 0) & (layout.corners <= EXTENT[2:])).all()


def test_the_median_filter_matches_opencv():
    pixels = np.random.default_rng(0).integers(0, 256, (20, 20, 3), np.uint8)
    found = median_filtered(torch.from_numpy(pixels).permute(2, 0, 1).float(), 7).permute(1, 2, 0).numpy()
    assert np.array_equal(found[3:-3, 3:-3], cv2.medianBlur(pixels, 7)[3:-3, 3:-3])


def test_a_screen_is_dark_around_its_patch_and_high_on_a_turned_torso():
    settings = Placement(size=0.2, height=0.25, screen_aspect=2, linear_light=True)
    person, turned = np.array([[70.0, 0, 130, 160]]), [np.array([[0.5, 1]])]
    layout = draw_layout([person], [EXTENT], (60, 60), settings, np.random.default_rng(0), turned)
    assert np.allclose(layout.corners[0], SQUARE * (20, 40) + (90, 20))
    stripes = (torch.arange(60) % 2).float().expand(3, 60, 60)
    row = apply_patch(torch.ones(1, 3, 100, 200), stripes, layout, settings)[0, 0, 40]
    assert row[[70, 85, 115, 130]].tolist() == pytest.approx([1, 0.1, 0.1, 1])
    assert row[90:110].mean().item() == pytest.approx(0.71, abs=0.02), "half of the light, not half of the level"


@given(st.booleans(), st.sampled_from(["area", "point"]), st.sampled_from([0, 0.1]))
def test_sizes_that_share_their_lit_copies_look_as_they_do_alone(linear_light, sampling, noise):
    settings = Placement(contrast=(0.8, 1.2), noise=noise, linear_light=linear_light, sampling=sampling)
    boxes = np.array([[20.0, 10, 50, 80], [40, 20, 90, 90], [120, 5, 150, 60]])
    images, kept = torch.zeros(1, 3, 100, 200), {}
    for placement in map(settings.at_size, (0.1, 0.3)):
        layout = draw_layout([boxes], [EXTENT], PATCH.shape[1:], placement, np.random.default_rng(0))
        shared = apply_patch(images, PATCH, layout, placement, kept)
        assert torch.equal(shared, apply_patch(images, PATCH, layout, placement))
    assert len(kept) == len(boxes)
