"""Live feeds: reconnecting, air time, shedding, and sharing channels between replicas."""
