"""Lowest terms for many related fractions at once."""

import math
from fractions import Fraction
from typing import cast

from gmpy2 import divexact, gcd, lcm, mpz, primorial, remove

from exactdp.exact.numbers import coprime, fraction, nearest_float

SHORT = 1 << 256
"""Up to here, Python's integers are faster than those of GMP, also to multiply and divide."""

MEDIUM = 1 << 1024
"""Up to here, they add and scale faster, and a gcd for each fraction beats sharing one."""

_SMALL_PRIMES = primorial(1000)


def fastest(number: int) -> int:
    """The integer in the type that adds and scales it faster: Python's, or GMP's."""
    return int(number) if abs(number) <= MEDIUM else mpz(number)


def as_fractions(numerators: list[int], denominators: list[int]) -> list[Fraction]:
    """Lowest terms. A gcd costs five modular products, so long, related fractions share one."""
    if not all(denominators):
        finite = as_fractions(numerators, [denominator or 1 for denominator in denominators])
        triples = zip(finite, numerators, denominators, strict=True)
        return [x if d else cast(Fraction, nearest_float(n, d)) for x, n, d in triples]
    is_one = denominators.count(longest := denominators[0]) == len(denominators)
    if (longest := longest if is_one else max(denominators)) <= MEDIUM:
        # Neighbours often have much of it in common, and what is left is quicker to reduce.
        if is_one and (shared := math.gcd(longest, *numerators)) > 1:
            numerators = [n // shared for n in numerators]
            denominators = [longest // shared] * len(numerators)
        pairs = zip(map(int, numerators), map(int, denominators), strict=True)
        return [coprime(n // (divisor := math.gcd(n, d)), d // divisor) for n, d in pairs]
    common = lcm(longest, *{d for d in denominators if d is not longest and longest % d})
    if common.bit_length() > 2 * longest.bit_length():
        return list(map(fraction, numerators, denominators))
    modulus, product = _with_same_primes(common), mpz(1)
    for numerator in filter(None, numerators):
        product = product * numerator % modulus
    # A prime that divides a numerator and its denominator divides this too.
    suspects = gcd(product, modulus)
    # With powers of its small primes, one gcd mostly finds all that a numerator has of them.
    small = gcd(suspects, _SMALL_PRIMES)
    suspects *= small ** (64 // small.bit_length())

    quotients: dict[tuple[int, int], int] = {}  # so that equal denominators stay one object

    def reduced(numerator: int, denominator: int) -> Fraction:
        if not numerator:
            return Fraction(0)
        part = suspects if suspects == 1 else gcd(numerator, suspects)
        while suspects % (square := part * part) and (larger := gcd(numerator, square)) != part:
            part = larger
        if part != 1 and (part := gcd(part, denominator)) != 1:
            numerator = divexact(numerator, part)
        if (key := (id(denominator), part)) not in quotients:  # a hash would read all digits
            quotients[key] = int(denominator if part == 1 else divexact(denominator, part))
        return coprime(int(numerator), quotients[key])

    return list(map(reduced, numerators, denominators))


def _with_same_primes(number: int) -> int:
    """The number without the powers of small primes, which can be nearly all of it."""
    small = shared = gcd(number, _SMALL_PRIMES)
    while shared != 1:
        number = remove(number, shared)[0]
        shared = gcd(number, shared)
    result: int = number * small
    return result
