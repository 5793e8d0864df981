"""OpenIGTLink images for 3D Slicer. pyigtl's own server would take over Ctrl-C."""

import select
import socket
import time
from contextlib import AbstractContextManager
from functools import partial

import numpy as np
from pyigtl import ImageMessage, StringMessage

from inbore.io.assembly.geometry import RAS_FROM_LPS
from inbore.live.access import Access
from inbore.live.board import Board, Picture, View
from inbore.live.listener import listening

_POLL = 0.1
"""s."""


def serving_igtl(board: Board, access: Access, port: int) -> AbstractContextManager[int]:
    """Gives the port's number."""
    return listening(access, board, port, "--igtl-port", partial(_serve, board))


def _serve(board: Board, connection: socket.socket) -> None:
    """A viewer is sent the latest picture whenever it has taken the one before."""
    version, told = -1, ""
    shown: Picture | None = None
    was_live, record = False, None
    while _is_open(connection):
        view = board.after(version, _POLL)
        version, picture, status = view.version, view.picture or shown, _status(view)
        is_live = status == "LIVE"
        if picture and (picture is not shown or is_live != was_live):
            # Slicer cannot show that an image is old, so an old temperature is withdrawn.
            change = picture.maps.temperature_change
            images = {"Temperature": change if is_live else np.full_like(change, np.nan)}
            if picture.record != record:
                images = {"Anatomy": picture.anatomy, **images}
            if picture.dose:
                images["Dose"] = picture.dose.cem43
            elif record is not None and picture.record != record:
                images["Dose"] = np.full_like(change, np.nan)
            stamp = time.time() - (time.monotonic() - picture.frame.arrived)
            affine = RAS_FROM_LPS if picture.affine is None else picture.affine
            for name, values in images.items():
                connection.sendall(ImageMessage(values.T, affine, "ras", stamp, name).pack())
            shown, was_live, record = picture, is_live, picture.record
        if status != told:
            connection.sendall(StringMessage(status, device_name="Status").pack())
            told = status


def _status(view: View) -> str:
    if view.trouble:
        return "UNUSABLE"
    if view.picture is None:
        return "WAITING"
    is_stale = time.monotonic() - view.picture.frame.arrived > view.picture.stale_after
    return "STALE" if is_stale else "LIVE"


def _is_open(connection: socket.socket) -> bool:
    """Whatever the viewer sends is dropped."""
    return not select.select([connection], [], [], 0)[0] or bool(connection.recv(2**16))
