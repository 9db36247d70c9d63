"""The one event loop, which wires the core to processes, the store and clients."""
