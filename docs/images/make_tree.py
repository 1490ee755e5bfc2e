"""Remake tree.svg from the Wisconsin breast cancer table that comes with scikit-learn.

Run it as `python docs/images/make_tree.py`. The data are by Wolberg, Street and Mangasarian.
"""

from pathlib import Path

from sklearn.datasets import load_breast_cancer

from bitao import BivariateTreeClassifier
from bitao.atomic import write_whole
from bitao.report import tree_svg

X, codes = load_breast_cancer(return_X_y=True, as_frame=True)
y = codes.map({0: "malignant", 1: "benign"}).rename("diagnosis")
tree = BivariateTreeClassifier(max_leaves=3, pos_label="malignant", random_state=0).fit(X, y)
write_whole(Path(__file__).with_name("tree.svg"), tree_svg(tree, X, y))
print(tree.model_.rules())
