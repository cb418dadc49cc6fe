"""A CSI plugin for tests. Its volumes are directories, and it stages and publishes them by bind mounts.

All its instances share HOME, which stands for the storage provider:
  calls        a line of JSON for each call that reached a volume or a snapshot
  violations   a line for each call that the specification forbids at that point; the call fails too
  faults/CALL  what to do on that call: `fail CODE TEXT`, `hang`, `crash`, `hang-after` or `crash-after`.
               A hang lasts until the file is removed, and a crash removes it. CALL.met names the node.
  lost/NODE    the node is dead, so a volume may be taken from it without being unstaged
"""
import argparse
import concurrent.futures
import contextlib
import fcntl
import json
import os
import pathlib
import signal
import time

import grpc
from google.protobuf.json_format import MessageToDict, ParseDict

import messages
import storage

SERVICES = {
    "Identity": "GetPluginInfo GetPluginCapabilities Probe",
    "Controller": """ControllerGetCapabilities CreateVolume DeleteVolume ControllerPublishVolume
        ControllerUnpublishVolume ValidateVolumeCapabilities ListVolumes CreateSnapshot DeleteSnapshot
        ListSnapshots ControllerExpandVolume""",
    "Node": """NodeGetCapabilities NodeGetInfo NodeStageVolume NodeUnstageVolume NodePublishVolume
        NodeUnpublishVolume NodeExpandVolume""",
}

parser = argparse.ArgumentParser()
parser.add_argument("home", type=pathlib.Path)
parser.add_argument("--type", default="monolith")
parser.add_argument("--id", default="store")
parser.add_argument("--node", default="node")
parser.add_argument("--zone", default="")
parser.add_argument("--max-volumes", type=int, default=0)
parser.add_argument("--plain", action="store_true", help="no controller, and no staging")
options = parser.parse_args()
options.socket = pathlib.Path(os.environ["CSI_ENDPOINT"].removeprefix("unix://"))
home = options.home
pending = {}


def append(name, line):
    with open(home / name, "a") as file:
        file.write(line + "\n")


@contextlib.contextmanager
def shared_state():
    with open(home / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        path = home / "state"
        state = json.loads(path.read_text()) if path.exists() else {"volumes": {}, "snapshots": {}}
        yield state
        (home / "state.new").write_text(json.dumps(state))
        (home / "state.new").rename(path)


def misbehave(name, suffix):
    path = home / "faults" / name
    try:
        action, *words = path.read_text().split(None, 2)
    except (FileNotFoundError, ValueError):
        return
    if action not in ("fail" + suffix, "hang" + suffix, "crash" + suffix):
        return
    if action.startswith("crash"):
        path.unlink()
    path.with_suffix(".met").write_text(options.node)
    if action.startswith("fail"):
        raise storage.Refusal(*words)
    if action.startswith("crash"):
        os._exit(1)
    while path.exists():
        time.sleep(0.01)


@contextlib.contextmanager
def alone_on(volume):
    """As the specification allows, a volume that has an operation pending refuses another."""
    mark = object()
    if volume and pending.setdefault(volume, mark) is not mark:
        raise storage.Refusal("ABORTED", "an operation is pending for the volume")
    try:
        yield
    finally:
        pending.pop(volume, None)


def answer(name, request):
    with alone_on(getattr(request, "volume_id", "")):
        misbehave(name, "")
        with shared_state() as state:
            if "Volume" in name or "Snapshot" in name:
                fields = MessageToDict(request, preserving_proto_field_name=True)
                append("calls", json.dumps({"call": name, "node": options.node, **fields}))
            reply = getattr(storage.Storage(options, state), name)(request)
        misbehave(name, "-after")
    return ParseDict(reply or {}, messages.message(name + "Response")())


def handler(name):
    def handle(request, context):
        try:
            return answer(name, request)
        except storage.Refusal as refusal:
            if isinstance(refusal, storage.Violation):
                append("violations", f"{name} on {options.node}: {refusal.text}")
            context.abort(grpc.StatusCode[refusal.code], refusal.text)

    return grpc.unary_unary_rpc_method_handler(
        handle, messages.message(name + "Request").FromString, lambda reply: reply.SerializeToString()
    )


server = grpc.server(concurrent.futures.ThreadPoolExecutor(16))
for service, names in SERVICES.items():
    if service == "Identity" or options.type in ("monolith", service.lower()):
        handlers = {name: handler(name) for name in names.split()}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("csi.v1." + service, handlers)])
os.chdir(options.socket.parent)  # the whole path may be too long for a socket
server.add_insecure_port("unix:" + options.socket.name)
signal.signal(signal.SIGINT, signal.SIG_DFL)
server.start()
server.wait_for_termination()
