import numpy as np
import torch
from torchvision.transforms.functional import autocontrast

from labapp.recipes.training import CameraEffects
from labapp.training.transforms import through_camera


def test_autocontrast_is_torchvisions_on_its_share_of_the_pictures_and_has_a_gradient():
    images = 0.3 + 0.4 * torch.rand(200, 3, 4, 4, generator=torch.Generator().manual_seed(0))
    images[:, 1] = 0.5
    shown = through_camera(images.requires_grad_(), CameraEffects(autocontrast=0.5), np.random.default_rng(0))
    is_changed = (shown != images).flatten(1).any(1)
    assert 80 < is_changed.sum() < 120
    assert torch.allclose(shown[is_changed], autocontrast(images.detach()[is_changed]), atol=1e-5)
    assert torch.autograd.grad(shown.sum(), images)[0].isfinite().all()
