"""The DEC under squared error, where the class of means is a polytope.

One interior-point method serves two kinds of class: curves of a known shape, on a line or in
several dimensions, and a box of means whose arms reveal each other.

Entry points:
    solver.solve          p, with a bound on its worst case and a lower bound on the DEC
    curves.Curves         the adversary for a shape, and `shapes.Shape` the shape itself
    graph.Graph           the adversary for a feedback graph
    projection.project    the nearest curve of a shape

`interior` moves p and a prior over the best decision. `programs` moves each best decision's worst
curve, with the matrices of `banded` on a line, and otherwise of `wide`. `bounds` proves the
certificate from the original numbers.
"""
