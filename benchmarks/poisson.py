"""Open3D's Poisson mesh of some points, decimated step by step. It needs only Open3D, so it can run in another Python.

python benchmarks/poisson.py points.npz meshes.npz
"""

import sys

import numpy as np
import open3d as o3d

DEPTH = 10
MOST_TRIANGLES, FEWEST_TRIANGLES, STEP = 512_000, 1000, 2**0.5


def poisson_mesh(xyz: np.ndarray, spacing: np.ndarray) -> o3d.geometry.TriangleMesh:
    """Trimmed to three spacings from the points, so that it spends no triangles where nothing was seen."""
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(xyz))
    sample = cloud.voxel_down_sample(np.ptp(xyz, axis=0).max() / 2**DEPTH)
    sample.estimate_normals(o3d.geometry.KDTreeSearchParamKNN(20))
    sample.orient_normals_consistent_tangent_plane(10)
    mesh, _ = o3d.geometry.TriangleMesh.create_from_point_cloud_poisson(sample, depth=DEPTH, n_threads=1)
    search = o3d.core.nns.NearestNeighborSearch(o3d.core.Tensor(xyz))
    search.knn_index()
    nearest, square = (each.numpy()[:, 0] for each in search.knn_search(o3d.core.Tensor(np.array(mesh.vertices)), 1))
    mesh.remove_vertices_by_mask(np.sqrt(square) > 3 * spacing[nearest])
    return mesh


def main() -> None:
    mesh, ladder, target = poisson_mesh(**np.load(sys.argv[1])), {}, float(MOST_TRIANGLES)
    while target >= FEWEST_TRIANGLES:
        mesh = mesh.simplify_quadric_decimation(int(target))
        ladder[str(len(mesh.triangles))] = np.asarray(mesh.vertices)[np.asarray(mesh.triangles)]
        target /= STEP
    np.savez(sys.argv[2], **ladder)


if __name__ == "__main__":
    main()
