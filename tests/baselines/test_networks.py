"""The papers' architectures, and the steps around them, against formulas and other libraries."""

import numpy as np
import pytest
import torch
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from torch.nn.functional import conv2d

import crml
from crml.dsp.boxes import true_boxes
from crml.dsp.samples import unit_samples
from crml_baselines.conventional import classifiers
from crml_baselines.conventional.features import features
from crml_baselines.jdm import classifier, detector
from crml_baselines.lenet.blocks import DiverseBlock, PreConv
from crml_baselines.lenet.model import LeNet


@pytest.mark.parametrize("block", [PreConv, DiverseBlock])
def test_a_merged_block_equals_its_branches_in_value_and_gradient(block):
    torch.manual_seed(0)
    block, maps = block(3, 5).double(), torch.randn(2, 3, 9, 7, dtype=torch.float64)
    merged, branched = block(maps), block.branches(maps)
    torch.testing.assert_close(merged, branched)
    gradients = [torch.autograd.grad(y.sin().sum(), list(block.parameters())) for y in (merged, branched)]
    torch.testing.assert_close(*gradients)


def test_lenet_has_the_papers_sizes():
    maps, shapes = torch.zeros(2, 1, 32, 32), set()
    for layer in LeNet(list("abcdefghijkl")).network:
        shapes.add((maps := layer(maps)).shape[1:])
    assert {(16, 14, 14), (16, 5, 5), (400,), (12,)} <= shapes


def test_jdms_classifier_is_the_papers_three_convolutions():
    torch.manual_seed(0)
    network, iq = classifier.Classifier(5).double().eval(), torch.randn(2, 2, 1200, dtype=torch.float64)
    taps = network.first.weight @ torch.tensor(classifier._TAP_BASIS, dtype=torch.float64)
    maps = conv2d(iq[:, None], taps[:, None, None], network.first.bias).relu()
    maps = network.third(network.second(maps).relu()).relu()
    assert maps.shape == (2, 80, 1, 1194)
    torch.testing.assert_close(network.outputs(iq[:, None])[:, 0], maps[:, :, 0].transpose(1, 2))
    pieces = iq.unfold(2, 7, 11).transpose(1, 2)
    torch.testing.assert_close(network.outputs(pieces)[:, :, 0], maps[:, :, 0, ::11].transpose(1, 2))


@pytest.mark.parametrize("n_samples", [1200, 1001])
def test_perfect_outputs_decode_to_the_true_boxes(n_samples):
    truth = true_boxes(
        crml.simulate(entries=50, set={"n_samples": n_samples, "samples_per_symbol": {"min": 8, "max": 20}})
    )
    anchors = np.array([0.08, 0.1, 0.12], np.float32)
    targets = detector.encode(truth, 50, n_samples, anchors)
    assert detector.Detector()(torch.zeros(50, 2, n_samples)).shape == targets.shape
    outputs = torch.cat([targets[..., :2].logit(1e-6), targets[..., 2:]], dim=3)
    found = detector.decode(outputs, n_samples, torch.from_numpy(anchors))
    found = found.take(np.lexsort((found.centers, found.rows)))
    np.testing.assert_allclose(found[:3], truth[:3], atol=1e-6)


def test_cumulants_match_swami_and_sadlers_table():
    keys = {"n_samples": 12_000, "pulse_span": 12, "max_signals": 1, "empty_fraction": 0}
    entries = crml.simulate("crml23-ideal", entries=40, set=keys)
    c42 = features(unit_samples(entries["iq"]), true_boxes(entries))[:, 0]
    for label, expected in enumerate([-1, -1, -1, -0.68, -0.619]):  # BPSK's -2 less its |C20|^2 of 1.
        assert np.median(c42[entries.signals["modulation"] == label]) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("present", [(0, 1, 2, 3), (1, 3)])
def test_the_arrays_predict_as_scikit_learn_does(present):
    random = np.random.default_rng(0)
    labels = random.choice(present, 400)
    points = (random.standard_normal((400, 3)) + np.eye(4, 3)[labels] * 3).astype(np.float32)
    tree = DecisionTreeClassifier(min_samples_leaf=5, random_state=0).fit(points, labels)
    logits = classifiers.tree_arrays(tree, 4).classify(points)
    np.testing.assert_array_equal(logits.argmax(1), tree.predict(points))
    svm = SVC(gamma=1, decision_function_shape="ovo").fit(points, labels)
    matrix, offsets = classifiers.svm_arrays(svm)
    decisions = classifiers._kernel(svm.support_vectors_, points) @ matrix + offsets
    np.testing.assert_allclose(decisions.squeeze(), svm.decision_function(points), atol=1e-4)
    fitted = next(classifiers.SVM.candidates(points, labels, 4))
    assert np.mean(fitted.classify(points).argmax(1) == labels) > 0.85
