"""What the events themselves say of their background: its share, and its Δt and tags."""
