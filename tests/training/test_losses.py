import math

import pytest
import torch

from labapp.detectors.adapter import Candidates
from labapp.recipes.training import Loss
from labapp.training.losses import detection_loss, on_patches, penalty


def term(patch, **weights):
    return penalty(patch, Loss(target="max_logit", **weights)).item()


def test_penalties_are_as_published():
    stripes = (torch.arange(10) % 2).float().expand(3, 10, 10)
    assert term(stripes, tv=2.5, tv_kind="absolute") == pytest.approx(2.5 * 3 * 90 / 300)
    assert term(stripes, tv=2.5) == pytest.approx(2.5 * 3 * 81 / 300)
    assert term(stripes, validity=1) == pytest.approx(0.01)
    printable = (torch.tensor([27, 14, 28]) / 255).view(3, 1, 1).expand(3, 10, 10)
    assert term(printable, tv=2.5, tv_floor=0.1) == pytest.approx(0.1)
    assert term(printable, nps=1) < 0.001
    assert term(torch.zeros(3, 10, 10), nps=1) == pytest.approx(math.hypot(27, 14, 28) / 255 / 3, rel=1e-3)


def test_a_flat_patch_has_a_finite_gradient():
    flat = torch.full((3, 5, 5), 0.5, requires_grad=True)
    assert torch.autograd.grad(penalty(flat, Loss(target="max_logit", tv=1, nps=1)), flat)[0].isfinite().all()


def test_each_person_answers_only_for_the_candidates_on_them():
    boxes = torch.tensor([[[0.0, 0, 10, 20], [1, 0, 10, 20], [0, 0, 10, 8], [50, 0, 60, 20]]])
    logits = torch.tensor([[1.0, -1, 5, 7]], requires_grad=True)
    people = torch.tensor([[0.0, 0, 10, 20], [90, 0, 99, 20]])
    loss = detection_loss(Candidates(boxes, logits, logits), torch.tensor([0, 0]), people, Loss(target="each_person"))
    assert loss.item() == pytest.approx(math.log1p(math.exp(3) + math.exp(1)) / 2)
    assert (torch.autograd.grad(loss, logits)[0] > 0).tolist() == [[True, True, False, False]]


def test_the_loss_for_unseen_people_counts_parts_but_not_phantoms_on_their_own_pictures_patch():
    whole, head, on_the_patch, elsewhere = [0.0, 0, 10, 20], [2, 0, 8, 5], [3, 8, 7, 13], [50, 0, 60, 20]
    boxes = torch.tensor([[whole, head, on_the_patch, elsewhere]] * 2)
    logits = torch.zeros(2, 4, requires_grad=True)
    phantoms = on_patches(boxes, torch.tensor([1]), torch.tensor([[3.0, 8, 7, 12]]))
    found, people = Candidates(boxes, logits, logits), torch.tensor([whole] * 2)
    loss = detection_loss(found, torch.tensor([0, 1]), people, Loss(target="unseen"), phantoms)
    counted = torch.autograd.grad(loss, logits)[0] > 0
    assert counted.tolist() == [[True, True, True, False], [True, True, False, False]]
