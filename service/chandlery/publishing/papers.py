"""The papers whose authors and titles are known here. A field that is unconfirmed is empty.

Any other reference is cited by its identifier alone.
"""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Paper:
    reference: str
    """Its bibcode, which gives its year, journal, volume and page; or else its DOI."""
    authors: str
    """In BibTeX's syntax."""
    title: str = ""
    doi: str = ""
    year: int | None = None
    """Needed only without a bibcode."""


BAILEY_2009 = Paper(
    "2009A&A...500L..17B",
    "Bailey, S. and Aldering, G. and Antilogus, P. and others",
    "Using spectral flux ratios to standardize SN Ia luminosities",
)
BLONDIN_2011 = Paper(
    "2011A&A...526A..81B",
    "Blondin, S. and Mandel, K. S. and Kirshner, R. P.",
    "Do spectra improve distance measurements of Type Ia supernovae?",
    "10.1051/0004-6361/201015792",
)
HE_2018 = Paper(
    "2018ApJ...857..110H",
    "He and Wang and Huang",
    "Characterization of Type Ia Supernova Light Curves Using Principal Component Analysis of "
    "Sparse Functional Data",
)
_SCHLEGEL_1998 = Paper(
    "1998ApJ...500..525S",
    "Schlegel, D. J. and Finkbeiner, D. P. and Davis, M.",
    "Maps of Dust Infrared Emission for Use in Estimation of Reddening and Cosmic Microwave "
    "Background Radiation Foregrounds",
    "10.1086/305772",
)
_SCHLAFLY_2011 = Paper(
    "2011ApJ...737..103S",
    "Schlafly, E. F. and Finkbeiner, D. P.",
    "Measuring Reddening with Sloan Digital Sky Survey Stellar Spectra and Recalibrating SFD",
    "10.1088/0004-637X/737/2/103",
)
_FITZPATRICK_1999 = Paper(
    "1999PASP..111...63F",
    "Fitzpatrick, E. L.",
    "Correcting for the Effects of Interstellar Extinction",
    "10.1086/316293",
)
_CARDELLI_1989 = Paper(
    "1989ApJ...345..245C",
    "Cardelli, J. A. and Clayton, G. C. and Mathis, J. S.",
    "The Relationship between Infrared, Optical, and Ultraviolet Extinction",
    "10.1086/167900",
)
DUST_PAPERS = {
    "sf11-f99": (_SCHLAFLY_2011, _FITZPATRICK_1999),
    "sfd98-ccm89": (_SCHLEGEL_1998, _CARDELLI_1989),
}
"""The reddening scale and the extinction law of each value of the setting ``dust``."""

_GUY_2007 = Paper(
    "2007A&A...466...11G",
    "Guy, J. and others",
    "SALT2: using distant supernovae to improve the use of type Ia supernovae as distance "
    "indicators",
    "10.1051/0004-6361:20066930",
)
_BETOULE_2014 = Paper(
    "2014A&A...568A..22B",
    "Betoule, M. and others",
    "Improved cosmological constraints from a joint analysis of the SDSS-II and SNLS supernova "
    "samples",
    "10.1051/0004-6361/201423413",
)
_KENWORTHY_2021 = Paper(
    "2021ApJ...923..265K",
    "Kenworthy and others",
    "SALT3: An Improved Type Ia Supernova Model for Measuring Cosmic Distances",
)
_PIEREL_2022 = Paper("2022ApJ...939...11P", "Pierel and others")
SALT_PAPERS = {
    "f31b88f0688b6db494068bbe2f0d4de0": (_GUY_2007, _BETOULE_2014),
    "2ba1e73c686fd57f8dec14125c951caa": (_KENWORTHY_2021, _PIEREL_2022),
}
"""For sncosmo's salt2-4 and salt3-f22, by the digest of their surfaces: a name proves nothing."""

SNCOSMO = Paper(
    "2016ascl.soft11017B", "Barbary and others", "SNCosmo: Python library for supernova cosmology"
)
LIBRARY_PAPERS = {
    "Astropy": Paper(
        "2022ApJ...935..167A", "{Astropy Collaboration}", doi="10.3847/1538-4357/ac7c74"
    ),
    "NumPy": Paper(
        "2020Natur.585..357H", "Harris, C. R. and others", doi="10.1038/s41586-020-2649-2"
    ),
    "SciPy": Paper("2020NatMe..17..261V", "Virtanen and others", doi="10.1038/s41592-019-0686-2"),
    "Numba": Paper(
        "10.1145/2833157.2833162",
        "Lam and Pitrou and Seibert",
        "Numba: a LLVM-based Python JIT compiler",
        "10.1145/2833157.2833162",
        2015,
    ),
}

# These are cited only for data that have been given their bibcodes.
_DATA_PAPERS = (
    Paper("2008AJ....135.1598M", "Matheson, T. and others"),
    Paper("2009ApJ...700..331H", "Hicken and others"),
    Paper(
        "2012AJ....143..126B",
        "Blondin, S. and others",
        "The Spectroscopic Diversity of Type Ia Supernovae",
    ),
    Paper("2012ApJS..200...12H", "Hicken and others"),
    Paper("2012MNRAS.425.1789S", "Silverman and others"),
    Paper("2013ApJ...773...53F", "Folatelli and others"),
    Paper(
        "2017AJ....154..211K",
        "Krisciunas, K. and others",
        "The Carnegie Supernova Project. I. Third Photometry Data Release of Low-redshift Type Ia "
        "Supernovae and Other White Dwarf Explosions",
    ),
    Paper("2022ApJ...938..111B", "Brout and others"),
    Paper("2022ApJ...938..113S", "Scolnic, D. and others"),
)
_PAPERS_BY_IDENTIFIER = {
    identifier.casefold(): paper
    for group in (
        (BAILEY_2009, BLONDIN_2011, HE_2018, SNCOSMO),
        *DUST_PAPERS.values(),
        *SALT_PAPERS.values(),
        LIBRARY_PAPERS.values(),
        _DATA_PAPERS,
    )
    for paper in group
    for identifier in (paper.reference, paper.doi)
    if identifier
}


def find_paper(reference: str) -> Paper:
    """Return the known paper with this bibcode or DOI, or else one that has only ``reference``."""
    return _PAPERS_BY_IDENTIFIER.get(reference.casefold()) or Paper(reference, authors="")
