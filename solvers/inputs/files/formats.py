"""Binary formats, by their first bytes, so that none is refused as bad text."""

import re

from phistar.solvers.errors import InputError

ZIP = "a zip archive, such as a spreadsheet, a torch file or an .npz"
MAT = "a MATLAB file"
_SIGNATURES = {
    rb"PK(\x03\x04|\x05\x06)": ZIP,
    rb"MATLAB 5\.0": MAT,
    rb"MATLAB 7\.3": "a MATLAB 7.3 file (save it with -v7)",
    rb"\x93NUMPY": "a NumPy .npy file, with one unnamed array (use numpy.savez)",
    rb"\x80[\x02-\x05]": "a pickle, which could run code",
    rb"\x89HDF": "an HDF5 file",
    rb"\x89PNG": "a PNG image",
    rb"\xff\xd8\xff": "a JPEG image",
    rb"GIF8[79]a": "a GIF image",
    rb"%PDF-": "a PDF document",
    rb"PAR1": "a Parquet file",
    rb"\xd0\xcf\x11\xe0": "an Office document",
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "a compressed file",
    rb"\xff\xfe|\xfe\xff|[ -~]\x00[ -~\r\n]\x00": "text in UTF-16, not UTF-8",
    rb"[^\x00]{0,1000}\x00": "a binary file",
}


def binary_format(data: bytes) -> str | None:
    return next((kind for start, kind in _SIGNATURES.items() if re.match(start, data)), None)


def refuse_format(kind: str) -> InputError:
    return InputError(
        f"This is {kind}. A request is JSON in UTF-8. `phistar analyze FILE` and MDP.from_file "
        "also read .npz, .mat and .csv files."
    )
