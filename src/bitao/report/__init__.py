"""Pictures of a model: SVG, matplotlib figures and the HTML report."""

from typing import TYPE_CHECKING

from bitao.lazy import lazy_names

if TYPE_CHECKING:
    from bitao.report.charts.phases import plot_phase_diagram
    from bitao.report.images import notebook_html as notebook_html
    from bitao.report.images import tree_svg
    from bitao.report.monitoring import monitor_page
    from bitao.report.page import html_report
    from bitao.report.plotting import plot_node, plot_path, plot_tree

__all__ = [
    "html_report",
    "monitor_page",
    "plot_node",
    "plot_path",
    "plot_phase_diagram",
    "plot_tree",
    "tree_svg",
]

# Imported on first use, so that a service which draws a tree needs nothing that the report's scores do.
__getattr__, __dir__ = lazy_names(
    __name__,
    {"html_report": "page", "monitor_page": "monitoring", "plot_phase_diagram": "charts.phases"}
    | dict.fromkeys(["notebook_html", "tree_svg"], "images")
    | dict.fromkeys(["plot_node", "plot_path", "plot_tree"], "plotting"),
)
