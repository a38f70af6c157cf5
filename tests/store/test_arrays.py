import numpy as np

from foveal.store.arrays import ArrayFile


def test_a_file_that_is_written_anew_is_read_with_its_new_shape(tmp_path):
    file = ArrayFile(tmp_path / "maps.npy")
    for array in np.arange(24.0).reshape(2, 3, 4), np.arange(30).reshape(5, 6).T:
        np.save(file.path, array)
        assert np.array_equal(file[1], array[1]) and np.array_equal(file[-1], array[-1])
