import pytest
from cv2_enumerate_cameras import CameraInfo

from labapp.errors import InputError
from labapp.rig import camera


@pytest.fixture(autouse=True)
def three_cameras(monkeypatch):
    names = {0: "Integrated Camera", 2: "HD Pro Webcam C920", 4: "Integrated Camera IR"}
    listed = [CameraInfo(index, name, f"/dev/video{index}", None, None, 0) for index, name in names.items()]
    monkeypatch.setattr(camera, "enumerate_cameras", lambda backend: listed)


@pytest.mark.parametrize(("name", "index"), [("c920", 2), ("integrated camera", 0), ("Integrated Camera IR", 4)])
def test_a_camera_is_found_by_its_name_or_a_part_of_it(name, index):
    assert camera.find_camera(name).index == index


@pytest.mark.parametrize(("name", "message"), [("Integrated", "2 cameras match"), ("Brio", "No camera is named")])
def test_a_name_that_does_not_pick_one_camera_lists_them(name, message):
    with pytest.raises(InputError, match=f"{message}.*2: 'HD Pro Webcam C920'"):
        camera.find_camera(name)
