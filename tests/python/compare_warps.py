"""Holds gpuwarp against cv2's lens, perspective and affine functions, with calibration files that cv2 writes."""

import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from elements import report, through

SIZE = WIDTH, HEIGHT = 640, 480
MATRIX = np.array([[420, 0, 322.5], [0, 424, 236], [0, 0, 1]])
PINHOLE = np.array([-0.3, 0.1, 1e-3, -2e-3, -0.01, 0.02, 0.01, 3e-3, 1e-3, -5e-4, 2e-3, 4e-4, 0.02, -0.03])
FISHEYE = np.array([0.05, -0.02, 0.01, -0.002])
rng = np.random.default_rng(27)


def listed(numbers):
    return f'"<{",".join(map(repr, np.ravel(numbers).astype(float).tolist()))}>"'


def positions(properties):
    """Where each output pixel comes from, by warping a picture of its own coordinates. Blue is 0 in the border."""
    ramps = np.dstack([*np.indices(SIZE[::-1])[::-1], np.ones(SIZE[::-1])]).astype("f4")
    return through(ramps, "RGB_F32LE", f"gpuwarp method=bilinear {properties}", ramps)


def against_maps(name, properties, maps):
    wanted = np.dstack(maps)
    is_inside = ((wanted >= 0) & (wanted <= np.subtract(SIZE, 1))).all(axis=2)
    assert is_inside.mean() > 0.3
    return report(f"{name}, in pixels", (positions(properties)[..., :2] - wanted)[is_inside], 1 / 32)


def lenses(folder):
    for count in (4, 5, 8, 12, 14):
        maps = cv2.initUndistortRectifyMap(MATRIX, PINHOLE[:count], None, MATRIX, SIZE, cv2.CV_32FC1)
        properties = f"camera-matrix={listed(MATRIX)} distortion={listed(PINHOLE[:count])}"
        yield against_maps(f"A pinhole with {count} coefficients", properties, maps)

    rotation = cv2.Rodrigues(np.array([0.02, -0.05, 0.01]))[0]
    projection = np.array([[300, 0, 310, -36], [0, 300, 245, 0], [0, 0, 1, 0]], "f8")
    for kind in ("yaml", "xml", "json"):
        path = folder / f"camera.{kind}"
        file = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
        file.write("image_width", WIDTH)
        file.write("image_height", HEIGHT)
        file.writeComment("A stereo pair")
        values = {"M1": MATRIX, "D1": PINHOLE[None, :5], "M2": MATRIX, "D2": FISHEYE, "R2": rotation, "P2": projection}
        for key, value in values.items():
            file.write(key, value)
        file.release()
        maps = cv2.initUndistortRectifyMap(MATRIX, PINHOLE[:5], None, MATRIX, SIZE, cv2.CV_32FC1)
        yield against_maps(f"A pinhole from {kind}", f"calibration={path}", maps)
        maps = cv2.fisheye.initUndistortRectifyMap(MATRIX, FISHEYE, rotation, projection, SIZE, cv2.CV_32FC1)
        properties = f"calibration={path} camera=2 distortion-model=fisheye"
        yield against_maps(f"A rectified fisheye from {kind}", properties, maps)


def homographies():
    picture = cv2.GaussianBlur(rng.random(SIZE[::-1], "f4"), (0, 0), 1.5) * 255
    corners = (
        np.float32([[90, 40], [560, 90], [610, 420], [30, 380]]),
        np.float32([[0, 0], [400, 0], [400, 300], [0, 300]]),
    )
    cases = [
        (cv2.warpPerspective, cv2.getPerspectiveTransform(*corners)),
        (cv2.warpAffine, cv2.getRotationMatrix2D((300, 200), 25, 1.7)),
    ]
    for function, matrix in cases:
        wanted = function(picture, matrix, (400, 300))
        elements = f"gpuwarp method=bilinear homography={listed(matrix)} ! video/x-raw,width=400,height=300"
        yield report(f"{function.__name__}, of 255", through(picture, "GRAY_F32LE", elements, wanted) - wanted, 1)


def chessboard(folder):
    """Calibrates with cv2 from pictures of a board through a lens, and measures its corrected rows and columns."""
    pixels = (np.indices((2 * HEIGHT, 2 * WIDTH))[::-1].reshape(2, -1).T[:, None] - 0.5) / 2
    rays = cv2.undistortPoints(pixels, MATRIX, PINHOLE[:5])

    def photograph(rotation, translation):
        to_rays = np.column_stack([cv2.Rodrigues(np.float64(rotation))[0][:, :2], translation])
        x, y = np.floor(cv2.perspectiveTransform(rays, np.linalg.inv(to_rays)).reshape(2 * HEIGHT, -1, 2) + [5, 4]).T
        is_black = (x >= 0) & (x < 10) & (y >= 0) & (y < 7) & ((x + y) % 2 == 0)
        return cv2.resize(np.where(is_black.T, 20, 235).astype("u1"), SIZE, interpolation=cv2.INTER_AREA)

    def corners(picture):
        is_found, found = cv2.findChessboardCornersSB(picture, (9, 6))
        assert is_found
        return found.reshape(6, 9, 2)

    def bend(grid):
        centred = [line - line.mean(axis=0) for line in [*grid, *grid.swapaxes(0, 1)]]
        return np.concatenate([line @ np.linalg.svd(line)[2][1] for line in centred])

    poses = [
        ((0, 0, 0), (0, 0.5, 7.5)),
        ((0.4, 0, 0), (-1, 0, 9)),
        ((0, 0.4, 0.1), (1, 1, 9)),
        ((-0.3, -0.3, 0), (0, 0, 9)),
    ]
    pictures = [photograph(*pose) for pose in poses]
    board = np.float32([[x, y, 0] for y in range(6) for x in range(9)])
    found = [corners(picture).reshape(-1, 1, 2) for picture in pictures]
    matrix, distortion = cv2.calibrateCamera([board] * len(poses), found, SIZE, None, None)[1:3]
    file = cv2.FileStorage(str(folder / "board.yaml"), cv2.FILE_STORAGE_WRITE)
    file.write("camera_matrix", matrix)
    file.write("distortion_coefficients", distortion)
    file.release()
    corrected = through(pictures[0], "GRAY8", f"gpuwarp calibration={folder}/board.yaml", pictures[0])
    assert abs(bend(corners(pictures[0]))).max() > 3
    if len(sys.argv) > 1:
        side_by_side = np.hstack([pictures[0], np.full((HEIGHT, 16), 255, "u1"), corrected])
        cv2.imwrite(sys.argv[1], cv2.resize(side_by_side, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return report("A chessboard's rows from straight, in pixels", bend(corners(corrected)), 0.5)


def main():
    """An argument names a file for the picture of the chessboard before and after."""
    print("| gpuwarp beside cv2 | Largest difference |\n|---|--:|")
    with tempfile.TemporaryDirectory() as folder:
        return int(not all([*lenses(Path(folder)), *homographies(), chessboard(Path(folder))]))


if __name__ == "__main__":
    sys.exit(main())
