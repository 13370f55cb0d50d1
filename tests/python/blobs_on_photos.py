"""Checks that a photograph's strongest blobs are found again after it is shifted, and after it is halved."""

import sys
from typing import Any

import numpy as np
from skimage import data, filters, measure, segmentation

from elements import Array, run

STRONGEST = 40


def blobs(picture: Array, before: str = "") -> Array:
    """One row of x, y, scale and dark for each blob, strongest first."""
    _, messages = run(picture, "GRAY8", f"{before} gpublobdetect post-messages=true max-blobs=400 threshold=0.0002")
    fields = ("x", "y", "scale", "dark")
    return np.array([[message.get_structure().get_value(name) for name in fields] for message in messages])


def share_found(wanted: Array, found: Array, size: tuple[int, ...]) -> float:
    """Of the strongest wanted blobs whose centres lie in a picture of that size."""
    x, y, scale, _ = wanted.T
    reachable = wanted[(scale >= 1.9) & (x >= 0) & (x < size[1]) & (y >= 0) & (y < size[0])][:STRONGEST]
    assert len(reachable) >= 20

    def is_found(blob: Array) -> bool:
        is_near = np.hypot(*(found[:, :2] - blob[:2]).T) < blob[2]
        return bool((is_near & (abs(np.log(found[:, 2] / blob[2])) < 0.35) & (found[:, 3] == blob[3])).any())

    return float(np.mean([is_found(blob) for blob in reachable]))


def coins_found_once() -> int:
    """Of the 24, which scikit-image's own segmentation outlines."""
    photo = data.coins()
    regions = segmentation.watershed(filters.sobel(photo), (photo < 30) + 2 * (photo > 150))
    coins = [coin for coin in measure.regionprops(measure.label(regions == 2)) if coin.area > 300]
    assert len(coins) == 24
    x, y, scale, dark = blobs(photo).T

    def matches(coin: Any) -> int:
        radius = np.sqrt(coin.area_filled / np.pi)
        is_near = np.hypot(y - coin.centroid[0], x - coin.centroid[1]) < radius / 2
        return int((is_near & (abs(np.log(2 * scale / radius)) < 0.4) & (dark == 0)).sum())

    return sum(matches(coin) == 1 for coin in coins)


def main() -> int:
    shares = []
    for name, photo in (("camera", data.camera()), ("astronaut", data.astronaut()[..., 1]), ("coins", data.coins())):
        original, shifted = blobs(photo), photo[7:, 13:-3]
        after_shift = share_found(original - [13, 7, 0, 0], blobs(shifted), shifted.shape)
        half_size = (photo.shape[0] // 2, photo.shape[1] // 2)
        after_halving = share_found(original / [2, 2, 2, 1], blobs(photo, "gpupyrdown !"), half_size)
        print(f"{name}: {after_shift:.0%} found again after a shift, {after_halving:.0%} after halving")
        shares += [after_shift, after_halving]
    coins = coins_found_once()
    print(f"coins: {coins} of 24 found once")
    return int(min(shares) <= 0.5 or coins < 23)


if __name__ == "__main__":
    sys.exit(main())
