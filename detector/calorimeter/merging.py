"""Showers that lie too close to be told apart, from each other or from a track's."""

from y4s.core.jit import inlined
from y4s.core.maths.fourvector import Vector3, dot, moved, position_of
from y4s.core.records import Record, Records, record_type

CLUSTER = record_type(
    *((name, "f8") for name in ("x", "y", "z", "energy")),
    ("largest", "f8"),  # the energy of its main shower
    ("mc", "i8"),  # whose that is
)


@inlined
def _is_near(cluster: Record, point: Vector3, distance: float) -> bool:
    apart = moved(point, position_of(cluster), -1.0)
    return dot(apart, apart) < distance * distance


@inlined
def add_shower(clusters: Records, count: int, energy: float, point: Vector3, mc: int, distance: float) -> int:
    """Add it to the first of `count` clusters within that distance, or as a new one. Returns their number."""
    for i in range(count):
        cluster = clusters[i]
        if _is_near(cluster, point, distance):
            cluster.energy += energy
            centre = position_of(cluster)
            cluster.x, cluster.y, cluster.z = moved(
                centre, moved(point, centre, -1.0), energy / cluster.energy
            )
            if energy > cluster.largest:
                cluster.largest, cluster.mc = energy, mc
            return count
    new = clusters[count]
    new.x, new.y, new.z = point
    new.energy, new.largest, new.mc = energy, energy, mc
    return count + 1


@inlined
def give_to_track(clusters: Records, count: int, impact: Vector3, distance: float) -> None:
    """The clusters where a track arrives are taken for its own, and are left without energy."""
    for i in range(count):
        if _is_near(clusters[i], impact, distance):
            clusters[i].energy = 0.0
