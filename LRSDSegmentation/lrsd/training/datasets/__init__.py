"""Labelled cases for training and evaluation: finding them, reading them and checking them."""

from lrsd.training.datasets.case import LabelledCase
from lrsd.training.datasets.checks import check_cases
from lrsd.training.datasets.description import dataset_credit
from lrsd.training.datasets.finding import find_cases

__all__ = ["LabelledCase", "check_cases", "dataset_credit", "find_cases"]
