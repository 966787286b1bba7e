"""One adapter for each agent. The rest of the product gets them from `registry.adapter_for`."""
