/* wire.h - a Raft message as bytes. */
#pragma once
#include "core/raft/raft.h"

enum { DV_RAFT_WIRE_FORMAT = 1, DV_RAFT_WIRE_ENTRIES = 4096 };

void dv_raft_encode(struct dv_buf *out, const struct dv_raft_message *message);

/* One allocation, to be freed, that holds all it points to. NULL if the bytes are no message. */
struct dv_raft_message *dv_raft_decode(struct dv_slice bytes);
