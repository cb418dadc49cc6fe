--- The limits on peers of the RPC and gossip ports. docs/limits.md lists them.
local duration = require("util.duration")

local MIB = 1024 * 1024

return {
  rpc_message = 64 * MIB,
  --- Of all that callers have sent, and that has not been answered.
  rpc_input = 128 * MIB,
  --- Of all the replies that wait for their callers to read on.
  rpc_output = 256 * MIB,
  --- For a message to arrive once it has begun, and for a reply to be taken.
  rpc_transfer = 2 * duration.MINUTE,
  --- Between calls, on a connection that is not multiplexed and so has no pings.
  rpc_idle = 5 * duration.MINUTE,
  --- Open streams from one address, for each connection that it may have; and at least.
  rpc_streams_per_connection = 128,
  rpc_streams = 8192,

  gossip_message = MIB,
  gossip_exchange = 5 * duration.SECOND,
  gossip_exchanges = 128,
  gossip_exchanges_per_address = 32,
  --- Pings that are being sent in another server's place.
  gossip_relays = 64,
  --- So many members, of so many bytes each, fit in one message.
  gossip_members = 512,
  gossip_member = 1536,

  --- Lines that refusals may add to the log in a period.
  complaints = 100,
  complaint_period = 10 * duration.SECOND,
}
