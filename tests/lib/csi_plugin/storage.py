"""What each call of the test plugin does, and the order that the specification demands of them."""
import os
import shutil
import subprocess
import time

from google.protobuf.json_format import MessageToDict

SINGLE_NODE, SINGLE_WRITER = (1, 2), (1, 4)
MULTI_NODE_MULTI_WRITER = 5


class Refusal(Exception):
    def __init__(self, code, text=""):
        self.code, self.text = code, text.strip()


class Violation(Refusal):
    def __init__(self, text):
        super().__init__("FAILED_PRECONDITION", text)


def demand(condition, text):
    if not condition:
        raise Violation(text)


def features(*numbers):
    return {"capabilities": [{"rpc": {"type": number}} for number in numbers]}


def page(entries, request):
    start = int(request.starting_token or 0)
    end = start + (request.max_entries or len(entries))
    return {"entries": entries[start:end], "next_token": str(end) if end < len(entries) else ""}


def is_mounted(path):
    with open("/proc/self/mounts") as mounts:
        return any(line.split()[1] == path for line in mounts)


def bind(source, target, readonly):
    if not is_mounted(target):
        subprocess.run(["mount", "-n", "-o", "bind,ro" if readonly else "bind", source, target], check=True)


def unbind(target):
    if is_mounted(target):
        subprocess.run(["umount", "-n", target], check=True)


def check_capability(capability):
    demand(capability.access_mode.mode, "no access mode")
    demand(capability.HasField("mount") != capability.HasField("block"), "not exactly one access type")


class Storage:
    def __init__(self, options, state):
        self.options, self.node = options, options.node
        self.volumes, self.snapshots = state["volumes"], state["snapshots"]

    def data(self, name):
        return str(self.options.home / "data" / name)

    def local(self, path):
        """Nomad names the directory that a container would have, even to a plugin that is in none."""
        directory = self.options.socket.parent
        if directory.parent.name == "plugins" and path.startswith("/local/csi/"):
            base = directory.parent.parent / self.options.type / self.options.id
            return str(base / path.removeprefix("/local/csi/"))
        return path

    def volume(self, request, name=None):
        name = name or request.volume_id
        if self.options.plain and name not in self.volumes:
            self.add(name, 0, "", [])
        if name not in self.volumes:
            raise Refusal("NOT_FOUND", f"no volume {name}")
        volume = self.volumes[name]
        if hasattr(request, "secrets") and volume["password"] not in ("", request.secrets.get("password")):
            raise Refusal("UNAUTHENTICATED", f"wrong password {request.secrets.get('password')}")
        if hasattr(request, "volume_capability") and not hasattr(request, "capacity_range"):
            check_capability(request.volume_capability)
        return volume

    def add(self, name, size, password, topology):
        os.makedirs(self.data(name), exist_ok=True)
        os.chmod(self.data(name), 0o777)
        usage = {"attached": {}, "staged": {}, "published": {}}
        self.volumes[name] = {"size": size, "password": password, "topology": topology, **usage}

    def describe(self, name):
        volume = self.volumes[name]
        return {
            "volume_id": name,
            "capacity_bytes": volume["size"],
            "volume_context": {"made-by": "test"},
            "accessible_topology": volume["topology"],
        }

    def GetPluginInfo(self, _):
        return {"name": "test.csi.example", "vendor_version": "1.2.3"}

    def GetPluginCapabilities(self, _):
        return features(*([] if self.options.plain else [1]), *([2] if self.options.zone else []))

    def Probe(self, _):
        return {"ready": {"value": True}}

    def ControllerGetCapabilities(self, _):
        return features(1, 2, 3, 5, 6, 7, 8, 9, 10)

    def NodeGetCapabilities(self, _):
        return features() if self.options.plain else features(1, 3)

    def NodeGetInfo(self, _):
        zone = {"accessible_topology": {"segments": {"zone": self.options.zone}}} if self.options.zone else {}
        return {"node_id": self.node, "max_volumes_per_node": self.options.max_volumes, **zone}

    def CreateVolume(self, request):
        demand(request.name and request.volume_capabilities, "no name, or no capability")
        for capability in request.volume_capabilities:
            check_capability(capability)
        name, source = "vol-" + request.name, request.volume_content_source
        origin = source.snapshot.snapshot_id or source.volume.volume_id
        if origin and origin not in {**self.snapshots, **self.volumes}:
            raise Refusal("NOT_FOUND", f"no source {origin}")
        if name not in self.volumes:
            wanted = request.accessibility_requirements
            topology = [MessageToDict(each) for each in [*wanted.preferred, *wanted.requisite][:1]]
            size = request.capacity_range.required_bytes or 1 << 20
            self.add(name, size, request.secrets.get("password", ""), topology)
            if origin:
                shutil.copytree(self.data(origin), self.data(name), dirs_exist_ok=True)
        return {"volume": self.describe(name)}

    def DeleteVolume(self, request):
        if request.volume_id in self.volumes:
            demand(not self.volume(request)["attached"], "the volume is attached")
            shutil.rmtree(self.data(request.volume_id))
            del self.volumes[request.volume_id]

    def ValidateVolumeCapabilities(self, request):
        self.volume(request)
        if any(each.access_mode.mode == 3 and each.HasField("block") for each in request.volume_capabilities):
            return {"message": "a block device cannot be shared"}
        return {"confirmed": {"volume_capabilities": [MessageToDict(c) for c in request.volume_capabilities]}}

    def ListVolumes(self, request):
        entries = [
            {"volume": self.describe(name), "status": {"published_node_ids": sorted(volume["attached"])}}
            for name, volume in sorted(self.volumes.items())
        ]
        return page(entries, request)

    def ControllerPublishVolume(self, request):
        attached, mode = self.volume(request)["attached"], request.volume_capability.access_mode.mode
        demand(request.node_id, "no node")
        for node, other in attached.items():
            shared = mode not in SINGLE_NODE and other not in SINGLE_NODE
            demand(node == request.node_id or shared, f"the volume is attached to {node}")
        attached[request.node_id] = mode
        return {"publish_context": {"device": f"{request.volume_id}@{request.node_id}"}}

    def ControllerUnpublishVolume(self, request):
        demand(request.node_id, "no node, which would detach the volume from all of them")
        if request.volume_id not in self.volumes:
            raise Refusal("NOT_FOUND", f"no volume {request.volume_id}")
        # No password is asked for, because Nomad's client sends no secrets with this call.
        volume, node = self.volumes[request.volume_id], request.node_id
        if (self.options.home / "lost" / node).exists():
            volume["staged"].pop(node, None)
            volume["published"] = {k: v for k, v in volume["published"].items() if v["node"] != node}
        demand(node not in volume["staged"], f"the volume is staged on {node}")
        volume["attached"].pop(node, None)

    def ControllerExpandVolume(self, request):
        volume = self.volume(request)
        volume["size"] = max(volume["size"], request.capacity_range.required_bytes)
        return {"capacity_bytes": volume["size"], "node_expansion_required": True}

    def CreateSnapshot(self, request):
        volume = self.volume(request, request.source_volume_id)
        demand(request.name, "no name")
        name = "snap-" + request.name
        if name not in self.snapshots:
            shutil.copytree(self.data(request.source_volume_id), self.data(name))
            self.snapshots[name] = {
                "snapshot_id": name,
                "source_volume_id": request.source_volume_id,
                "size_bytes": volume["size"],
                "creation_time": {"seconds": int(time.time())},
                "ready_to_use": True,
            }
        return {"snapshot": self.snapshots[name]}

    def DeleteSnapshot(self, request):
        if self.snapshots.pop(request.snapshot_id, None):
            shutil.rmtree(self.data(request.snapshot_id))

    def ListSnapshots(self, request):
        return page([{"snapshot": each} for _, each in sorted(self.snapshots.items())], request)

    def check_attached(self, volume, request):
        demand(self.node in volume["attached"], "the volume is not attached here")
        device = f"{request.volume_id}@{self.node}"
        demand(request.publish_context.get("device") == device, "not the context that attaching gave")

    def NodeStageVolume(self, request):
        volume, path = self.volume(request), self.local(request.staging_target_path)
        demand(not self.options.plain, "the plugin does not stage")
        self.check_attached(volume, request)
        demand(os.path.isdir(path), f"{path} is not a directory")
        demand(volume["staged"].get(self.node, path) == path, "the volume is staged at another path")
        bind(self.data(request.volume_id), path, False)
        volume["staged"][self.node] = path

    def NodeUnstageVolume(self, request):
        volume, path = self.volume(request), self.local(request.staging_target_path)
        demand(not self.options.plain, "the plugin does not stage")
        if volume["staged"].get(self.node) == path:
            published = any(each["node"] == self.node for each in volume["published"].values())
            demand(not published, "the volume is published here")
            del volume["staged"][self.node]
        unbind(path)

    def NodePublishVolume(self, request):
        volume, path = self.volume(request), self.local(request.target_path)
        mode, source = request.volume_capability.access_mode.mode, self.data(request.volume_id)
        if not self.options.plain:
            source = self.local(request.staging_target_path)
            self.check_attached(volume, request)
            demand(volume["staged"].get(self.node) == source, "the volume is not staged there")
        demand(os.path.isdir(os.path.dirname(path)), f"the parent of {path} does not exist")
        demand(request.readonly or mode in (*SINGLE_WRITER, MULTI_NODE_MULTI_WRITER), "the mode is for readers")
        for other, use in volume["published"].items():
            shared = request.readonly or use["readonly"] or mode not in SINGLE_WRITER
            demand(other == path or shared, f"two writers: the other is on {use['node']}")
        if request.volume_capability.HasField("block"):
            source += "/device"
            for file in (source, path):
                if not os.path.exists(file):
                    os.close(os.open(file, os.O_CREAT))
                    os.chmod(file, 0o666)
        else:
            os.makedirs(path, exist_ok=True)
        bind(source, path, request.readonly)
        volume["published"][path] = {"node": self.node, "readonly": request.readonly}

    def NodeUnpublishVolume(self, request):
        volume, path = self.volume(request), self.local(request.target_path)
        unbind(path)
        if os.path.exists(path):
            (os.rmdir if os.path.isdir(path) else os.unlink)(path)
        volume["published"].pop(path, None)

    def NodeExpandVolume(self, request):
        volume = self.volumes[request.volume_id]
        demand(self.local(request.volume_path) in volume["published"], "the volume is not published there")
        demand(request.capacity_range.required_bytes <= volume["size"], "the controller has not expanded it")
        return {"capacity_bytes": volume["size"]}
