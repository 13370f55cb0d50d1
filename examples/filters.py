"""Runs elements behind the decoder, and reads what they make: an integral image, and blobs with a crop of each.

python3 examples/filters.py FILE
"""

import sys

import gpuvision


def main(path: str) -> None:
    with gpuvision.open(path, filter="gpuintegral") as video:
        table = next(video)[0].array()
    print(f"The integral image is {table.dtype} {table.shape}, and the mean luma is {table[-1, -1] / table.size:.0f}")

    with gpuvision.open(path, filter="gpublobdetect max-blobs=3") as video:
        frames = next(video)
    for blob in frames[0].regions:
        print(f"A blob at {blob.box} has the response {blob.parameters['response']:.3f}")
    print(frames.crop([frame.regions for frame in frames], (32, 32)))


if __name__ == "__main__":
    main(sys.argv[1])
