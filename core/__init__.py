"""What every stage stands on: compilation, random streams, kinematics, records and errors."""
