from .charts.phases import plot_phase_diagram as plot_phase_diagram
from .images import tree_svg as tree_svg
from .monitoring import monitor_page as monitor_page
from .page import html_report as html_report
from .plotting import plot_node as plot_node
from .plotting import plot_path as plot_path
from .plotting import plot_tree as plot_tree
