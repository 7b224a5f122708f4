"""The materials that a soft body may name, and the module of each. docs/architecture.md has a recipe."""

MATERIALS = {
    "neo_hookean": "mime_warp.kernels.elastic.materials.neo_hookean",
    "corotated": "mime_warp.kernels.elastic.materials.corotated",
    "yeoh": "mime_warp.kernels.elastic.materials.yeoh",
}
PLASTIC = "von_mises"  # that of any soft body that has a `yield_stress`
MODULES = MATERIALS | {PLASTIC: "mime_warp.kernels.elastic.materials.von_mises"}
