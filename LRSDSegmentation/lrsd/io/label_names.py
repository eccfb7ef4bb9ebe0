"""What a label's name tells. A name that is not understood here is for the user to explain, never to be dropped."""

import re
from collections.abc import Sequence

from lrsd.organs import Organ

Names = str | int | Sequence[str | int]
"""Labels, each by its name or its value."""

_LESION = re.compile(r"tumou?rs?|lesions?|mass(es)?|metastas[ie]s|cancer|nodules?|cysts?")
_ANATOMY = re.compile(
    r"""(
    liver|lung|gall|gallbladder|bladder|spleen|kidney|adrenal|pancreas|stomach|o?esophagus|duodenum|jejunum|ileum
    |bowel|smallbowel|intestine|colon|rectum|prostate|uterus|ureter|thyroid|brain|breast
    |heart|atrium|ventricle|myocardium|pericardium|mediastinum|diaphragm|trachea|bronch(us|i)|airway|carina
    |aorta|cava|ivc|svc|postcava|portalvein|vein|arter(y|ies)|vessel|duct
    |bone|rib|vertebrae?|spine|spinalcord|cord|sternum|scapula|clavic(le|ula)|humerus|sacrum|hip|femur|cartilage
    |skull|gluteus|appendage|muscle|autochthon|(ilio)?psoas|fat|skin|body|external|chestwall|wall|background
    )s?""",
    re.VERBOSE,
)
_QUALIFIER = re.compile(
    r"left|right|upper|middle|lower|inferior|superior|small|large|common|main|and|lobe|gland|trunk|vena|system|tree"
    r"|hepatic|portal|splenic|renal|pulmonary|coronary|celiac|mesenteric|iliac|bile|biliary|urinary|spinal|costal"
    r"|subclavian|carotid|brachiocephalic|atrial|maximus|medius|minimus"
    r"|chest|abdominal|[a-z]|\d+"
)
_SOLID_ORGAN = re.compile(r"(liver|lung|spleen|kidney|adrenal|pancreas)s?")
_PARTS = {"upper", "middle", "lower", "caudate", "lobe", "segment", "parenchyma"}
_SIDES = {"left": "left", "l": "left", "right": "right", "r": "right"}


def words(name: str) -> frozenset[str]:
    """So that "Right lung" and "lung_right" are one name."""
    return frozenset(re.findall(r"[^\W\d_]+|\d+", name.casefold()))


def label_list(given: Names) -> tuple[str, ...]:
    """A name may hold a comma, so it counts both whole and in parts."""
    texts = [str(given)] if isinstance(given, str | int) else map(str, given)
    return tuple(dict.fromkeys(name.strip() for text in texts for name in (text, *text.split(",")) if name.strip()))


def is_called(name: str, given: str) -> bool:
    """Whether `given` means this label. "HCC" stands for "HCC 1" and "hcc_2" too."""
    return words(given) in (words(name), _unnumbered(name) or None)


def is_lesion(name: str, organ: Organ) -> bool:
    """Such as "tumour" or "Liver lesion 2"."""
    rest = _unnumbered(name) - words(organ.name)
    return bool(rest) and all(map(_LESION.fullmatch, rest))


def is_part(name: str, organ: Organ) -> bool:
    """Such as "Liver", "liver_segment_4" or, for the left lung, "lung_upper_lobe_left", "Lung_L" and "Lungs"."""
    own, found = (
        {_SIDES.get(word, word).removesuffix("s") for word in _unnumbered(each)} for each in (organ.name, name)
    )
    sides = set(_SIDES.values())
    allowed = own | _PARTS | (set() if own & sides else sides)
    return bool(found) and own - sides <= found <= allowed


def is_other_anatomy(name: str, organ: Organ) -> bool:
    """Such as "gallbladder" or "kidney tumour" beside the liver; not "colon metastasis" or "portal vein tumour"."""
    own, found = words(organ.name), words(name)
    nouns, lesion = set(filter(_ANATOMY.fullmatch, found)), set(filter(_LESION.fullmatch, found))
    if not nouns or not all(map(_QUALIFIER.fullmatch, found - nouns - lesion)):
        return False
    sides, own_sides = ({_SIDES[word] for word in each if word in _SIDES} for each in (found, own))
    if {noun.removesuffix("s") for noun in nouns} & own:
        if sides and own_sides and not sides & own_sides:
            return True
        return not lesion and any(noun.removesuffix("s") not in own for noun in nouns)
    # A metastasis is often named after its source, and a tumour in a vessel, a duct or a wall may well be the organ's.
    is_metastasis = any(word.startswith("metastas") for word in lesion)
    return not lesion or (not is_metastasis and all(map(_SOLID_ORGAN.fullmatch, nouns)))


def _unnumbered(name: str) -> frozenset[str]:
    return frozenset(word for word in words(name) if not word.isdigit())
