"""The messages of CSI version 1 that the test plugin handles, as classes of Google's protobuf library.

A line is a message, and its fields are numbered from 1. `*` marks a repeated field.
"""
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

DECLARATIONS = """
Empty
Flag value:bool
Kind type:int32
Feature rpc:Kind
Time seconds:int64 nanos:int32
Topology segments:map
Requirement requisite:*Topology preferred:*Topology
Range required_bytes:int64 limit_bytes:int64
Mount fs_type:string mount_flags:*string
Access mode:int32
Capability block:Empty mount:Mount access_mode:Access
FromSnapshot snapshot_id:string
FromVolume volume_id:string
Source snapshot:FromSnapshot volume:FromVolume
Volume capacity_bytes:int64 volume_id:string volume_context:map content_source:Source accessible_topology:*Topology
Condition abnormal:bool message:string
VolumeStatus published_node_ids:*string volume_condition:Condition
VolumeEntry volume:Volume status:VolumeStatus
Snapshot size_bytes:int64 snapshot_id:string source_volume_id:string creation_time:Time ready_to_use:bool
SnapshotEntry snapshot:Snapshot
Confirmed volume_context:map volume_capabilities:*Capability parameters:map
GetPluginInfoResponse name:string vendor_version:string manifest:map
GetPluginCapabilitiesResponse capabilities:*Feature
ControllerGetCapabilitiesResponse capabilities:*Feature
NodeGetCapabilitiesResponse capabilities:*Feature
ProbeResponse ready:Flag
CreateVolumeRequest name:string capacity_range:Range volume_capabilities:*Capability parameters:map secrets:map \
  volume_content_source:Source accessibility_requirements:Requirement
CreateVolumeResponse volume:Volume
DeleteVolumeRequest volume_id:string secrets:map
ControllerPublishVolumeRequest volume_id:string node_id:string volume_capability:Capability readonly:bool \
  secrets:map volume_context:map
ControllerPublishVolumeResponse publish_context:map
ControllerUnpublishVolumeRequest volume_id:string node_id:string secrets:map
ValidateVolumeCapabilitiesRequest volume_id:string volume_context:map volume_capabilities:*Capability \
  parameters:map secrets:map
ValidateVolumeCapabilitiesResponse confirmed:Confirmed message:string
ListVolumesRequest max_entries:int32 starting_token:string
ListVolumesResponse entries:*VolumeEntry next_token:string
CreateSnapshotRequest source_volume_id:string name:string secrets:map parameters:map
CreateSnapshotResponse snapshot:Snapshot
DeleteSnapshotRequest snapshot_id:string secrets:map
ListSnapshotsRequest max_entries:int32 starting_token:string source_volume_id:string snapshot_id:string secrets:map
ListSnapshotsResponse entries:*SnapshotEntry next_token:string
ControllerExpandVolumeRequest volume_id:string capacity_range:Range secrets:map volume_capability:Capability
ControllerExpandVolumeResponse capacity_bytes:int64 node_expansion_required:bool
NodeGetInfoResponse node_id:string max_volumes_per_node:int64 accessible_topology:Topology
NodeStageVolumeRequest volume_id:string publish_context:map staging_target_path:string \
  volume_capability:Capability secrets:map volume_context:map
NodeUnstageVolumeRequest volume_id:string staging_target_path:string
NodePublishVolumeRequest volume_id:string publish_context:map staging_target_path:string target_path:string \
  volume_capability:Capability readonly:bool secrets:map volume_context:map
NodeUnpublishVolumeRequest volume_id:string target_path:string
NodeExpandVolumeRequest volume_id:string volume_path:string capacity_range:Range staging_target_path:string \
  volume_capability:Capability secrets:map
NodeExpandVolumeResponse capacity_bytes:int64
"""

Field = descriptor_pb2.FieldDescriptorProto


def add_field(message, name, kind):
    field = message.field.add(name=name, number=len(message.field) + 1, label=Field.LABEL_OPTIONAL)
    if kind == "map":
        entry = message.nested_type.add(name=name.title().replace("_", "") + "Entry")
        entry.options.map_entry = True
        add_field(entry, "key", "string")
        add_field(entry, "value", "string")
        kind = f"*{message.name}.{entry.name}"
    if kind[0] == "*":
        field.label, kind = Field.LABEL_REPEATED, kind[1:]
    if kind[0].isupper():
        field.type, field.type_name = Field.TYPE_MESSAGE, ".csi.v1." + kind
    else:
        field.type = Field.Type.Value("TYPE_" + kind.upper())


def build():
    file = descriptor_pb2.FileDescriptorProto(name="csi.proto", package="csi.v1", syntax="proto3")
    for line in DECLARATIONS.strip().splitlines():
        name, *fields = line.split()
        message = file.message_type.add(name=name)
        for field in fields:
            add_field(message, *field.split(":"))
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    factory = message_factory.MessageFactory(pool)
    make = getattr(message_factory, "GetMessageClass", None) or factory.GetPrototype
    return {m.name: make(pool.FindMessageTypeByName("csi.v1." + m.name)) for m in file.message_type}


CLASSES = build()


def message(name):
    """A message that is not declared has no fields."""
    return CLASSES.get(name, CLASSES["Empty"])
