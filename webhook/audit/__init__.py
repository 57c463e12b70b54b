"""How a stored object and its pods stand against today's policy.

Like the engine, nothing here touches a file, the network or the clock, so the commands and the leader's
reports share it.
"""
