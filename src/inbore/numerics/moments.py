"""Kernels that evaluate and fit a separable polynomial without its design matrix.

T_a T_b = (T_{a+b} + T_{|a-b|}) / 2 for Chebyshev polynomials, so the whole normal matrix of order
p follows from the weights' moments up to degree 2p: about 4p multiply-adds a voxel, not p^4 / 8.

`tables` hold T_degree(coordinate) for z, y and x, and `terms` the (z, y, x) degrees of each basis
function. Loops take BLOCK rows at a time and index without sign, so that they vectorise.
"""

import numpy as np

from inbore.arrays import Integers, Reals
from inbore.numerics.jit import kernel

BLOCK = 4
Tables = tuple[Reals, Reals, Reals]


@kernel
def chebyshev_table(first: float, step: float, count: int, degree: int) -> Reals:
    """T_0 to at least T_degree on evenly spaced points, padded for the blocked loops."""
    table = np.ones((degree + BLOCK + 1, count))
    for i in range(count):
        table[1, i] = first + step * i
    for n in range(2, len(table)):
        for i in range(count):
            table[n, i] = 2 * table[1, i] * table[n - 1, i] - table[n - 2, i]
    return table


@kernel
def _add_product(
    out: Reals, rows: int, left: Reals, right: Reals, first: int, start: int, stop: int
) -> None:
    """out[:rows] += left[:rows, first:first + 4] @ right[first:first + 4], over some columns."""
    for i in range(0, rows, 2):
        j = i + 1
        a0, a1, a2, a3 = left[i, first], left[i, first + 1], left[i, first + 2], left[i, first + 3]
        b0, b1, b2, b3 = left[j, first], left[j, first + 1], left[j, first + 2], left[j, first + 3]
        for x in range(np.uint64(start), np.uint64(stop)):
            r0, r1 = right[first, x], right[first + 1, x]
            r2, r3 = right[first + 2, x], right[first + 3, x]
            out[i, x] += a0 * r0 + a1 * r1 + a2 * r2 + a3 * r3
            out[j, x] += b0 * r0 + b1 * r1 + b2 * r2 + b3 * r3


@kernel
def _row_coefficients(
    coefficients: Reals, terms: Integers, tables: Tables, z: int, order: int
) -> Reals:
    """(degree in x, y): the polynomial of one variable that each row of a slice sees."""
    rows = np.zeros((order + BLOCK, tables[1].shape[1]))
    for term in range(len(terms)):
        scale = coefficients[term] * tables[0][terms[term, 0], z]
        in_y, in_x = terms[term, 1], terms[term, 2]
        for y in range(rows.shape[1]):
            rows[in_x, y] += scale * tables[1][in_y, y]
    return rows


@kernel
def _evaluate_block(
    out: Reals, left: Reals, rows: Reals, table: Reals, top: int, start: int, stop: int
) -> None:
    for j in range(BLOCK):
        y = min(top + j, rows.shape[1] - 1)
        for degree in range(len(rows)):
            left[j, degree] = rows[degree, y]
        for x in range(np.uint64(start), np.uint64(stop)):
            out[j, x] = 0.0
    for first in range(0, len(rows) - BLOCK + 1, BLOCK):
        _add_product(out, len(out), left, table, first, start, stop)


@kernel
def evaluate(coefficients: Reals, terms: Integers, tables: Tables, order: int) -> Reals:
    depth, height, width = tables[0].shape[1], tables[1].shape[1], tables[2].shape[1]
    values = np.empty((depth, height, width))
    block, left = np.empty((BLOCK, width)), np.empty((BLOCK, order + BLOCK))
    for z in range(depth):
        rows = _row_coefficients(coefficients, terms, tables, z, order)
        for top in range(0, height, BLOCK):
            _evaluate_block(block, left, rows, tables[2], top, np.int64(0), width)
            for j in range(min(BLOCK, height - top)):
                for x in range(width):
                    values[z, top + j, x] = block[j, x]
    return values


@kernel
def block_spans(weight: Reals) -> Integers:
    """(z, block, 2): the columns outside which a block of rows has no weight."""
    depth, height, width = weight.shape
    spans = np.zeros((depth, (height + BLOCK - 1) // BLOCK, 2), np.int64)
    for z in range(depth):
        for block in range(spans.shape[1]):
            start, stop = width, 0
            for y in range(block * BLOCK, min(height, (block + 1) * BLOCK)):
                left, right = 0, width
                while left < start and weight[z, y, left] == 0:
                    left += 1
                while right > stop and weight[z, y, right - 1] == 0:
                    right -= 1
                start, stop = left, right
            if start < stop:  # Whole vectors spare the loops their slow remainders.
                length = min(width, (stop - start + 7) // 8 * 8)
                spans[z, block, 0] = min(start, width - length)
                spans[z, block, 1] = spans[z, block, 0] + length
    return spans


@kernel
def _add_slice(moments: Reals, columns: Reals, tables: Tables, z: int) -> None:
    """Finish the moments of slice z, of which `columns` holds the sums down y."""
    degrees = moments.shape[1]
    for in_y in range(degrees):
        for in_x in range(degrees - in_y):
            total = 0.0
            for x in range(columns.shape[1]):
                total += columns[in_y, x] * tables[2][in_x, x]
            for in_z in range(len(moments)):
                moments[in_z, in_y, in_x] += total * tables[0][in_z, z]


@kernel
def _normal_matrix(moments: Reals, terms: Integers) -> Reals:
    matrix = np.empty((len(terms), len(terms)))
    for i in range(len(terms)):
        for j in range(i + 1):
            y0, y1 = terms[i, 1] + terms[j, 1], abs(terms[i, 1] - terms[j, 1])
            x0, x1 = terms[i, 2] + terms[j, 2], abs(terms[i, 2] - terms[j, 2])
            total = 0.0
            for z in (terms[i, 0] + terms[j, 0], abs(terms[i, 0] - terms[j, 0])):
                total += moments[z, y0, x0] + moments[z, y0, x1]
                total += moments[z, y1, x0] + moments[z, y1, x1]
            matrix[i, j] = matrix[j, i] = total / 8
    return matrix


@kernel
def normal_equations(
    target: Reals,
    weight: Reals,
    spans: Integers,
    coefficients: Reals,
    floor: float,
    terms: Integers,
    tables: Tables,
    order: int,
    weight_used: Reals,
) -> tuple[Reals, Reals]:
    """X'WX and X'Wr for the residual r of `coefficients`, in one pass over the voxels.

    W is `weight`, divided by max(|r|, floor) if the floor is positive. It is copied into
    `weight_used` unless that is empty.
    """
    depth, height, width = target.shape
    order_in_z = min(order, depth - 1)
    weight_moments = np.zeros((2 * order_in_z + 1, 2 * order + 1, 2 * order + 1))
    residual_moments = np.zeros((order_in_z + 1, order + 1, order + 1))
    fit, left = np.empty((BLOCK, width)), np.empty((BLOCK, order + BLOCK))
    weights, residuals = np.zeros((BLOCK, width)), np.zeros((BLOCK, width))
    in_y = np.empty((2 * order + 2, BLOCK))
    zero = np.int64(0)
    for z in range(depth):
        rows = _row_coefficients(coefficients, terms, tables, z, order)
        weight_columns = np.zeros((2 * order + 2, width))
        residual_columns = np.zeros((order + 2, width))
        for top in range(0, height, BLOCK):
            start, stop = spans[z, top // BLOCK, 0], spans[z, top // BLOCK, 1]
            _evaluate_block(fit, left, rows, tables[2], top, start, stop)
            for j in range(BLOCK):
                y = top + j
                for degree in range(len(in_y)):
                    in_y[degree, j] = tables[1][degree, y] if y < height else 0.0
                if y >= height:
                    continue
                for x in range(np.uint64(start), np.uint64(stop)):
                    residual = target[z, y, x] - fit[j, x]
                    scaled = weight[z, y, x] / (max(abs(residual), floor) if floor > 0 else 1.0)
                    weights[j, x], residuals[j, x] = scaled, scaled * residual
                if weight_used.size:
                    for x in range(start, stop):
                        weight_used[z, y, x] = weights[j, x]
            _add_product(weight_columns, 2 * order + 1, in_y, weights, zero, start, stop)
            _add_product(residual_columns, order + 1, in_y, residuals, zero, start, stop)
        _add_slice(weight_moments, weight_columns, tables, z)
        _add_slice(residual_moments, residual_columns, tables, z)
    projection = np.empty(len(terms))
    for i in range(len(terms)):
        projection[i] = residual_moments[terms[i, 0], terms[i, 1], terms[i, 2]]
    return _normal_matrix(weight_moments, terms), projection
