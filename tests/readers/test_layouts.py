"""Layouts that supernova groups publish, each with invented values."""

import json

import numpy as np
import pytest

from chandlery_pipelines.errors import BadFile
from tests.readers.files import read_content, to_magnitude

RULE = "-" * 80


def format_mrt(descriptions, rows, notes=""):
    heading = "Title: Invented\nAuthors: Nobody\nTable: Invented\n" + "=" * 80
    description = (
        f"Byte-by-byte Description of file: t.txt\n{RULE}\n Bytes Format Units Label Explanations"
    )
    return "\n".join(
        [
            heading,
            description,
            RULE,
            *descriptions,
            RULE,
            *([notes, RULE] if notes else []),
            *rows,
            "",
        ]
    )


# Each has 17.00 ± 0.03 at MJD 62900.25 and 17.10 ± 0.04 at 62902.25. The values are the content,
# the bands of those points, the number of upper limits, and the option that the file needs.
PHOTOMETRY = {
    "TNS photometry": (
        "ID\tObs-date\tMag. / Flux\tErr\tLim. Mag./Flux\tUnits\tFilter\tTel / Inst\tRemarks\n"
        "1\t2031-01-20 06:00:00\t\t\t20.1\tABMag\tr-ZTF\tP48_ZTF-Cam\t[Last non detection]\n"
        "2\t2031-02-03 06:00:00\t17.00\t0.03\t20.2\tABMag\tg-ZTF\tP48_ZTF-Cam\t\n"
        "3\t2031-02-05 06:00:00\t17.10\t0.04\t19.0\tABMag\torange-ATLAS\tATLAS-HKO_ATLAS-02\t\n",
        ["ztfg", "atlaso"], 1, {},
    ),
    "GROWTH marshal": (
        "date,jdobs,filter,absmag,magpsf,sigmamagpsf,limmag,instrument,programid,isdiffpos\n"
        '"2031 Jan 20",2462886.75,"r",99.0,99.0,99.0,20.1,"P48+ZTF",1,True\n'
        '"2031 Feb 03",2462900.75,"g",-19.0,17.00,0.03,20.2,"P48+ZTF",1,True\n'
        '"2031 Feb 05",2462902.75,"r",-18.9,17.10,0.04,20.0,"P60+SEDM",1,True\n',
        ["ztfg", "r"], 1, {},
    ),
    "Lasair": (
        "MJD,filter,unforced_mag,unforced_mag_error,unforced_mag_status,forced_ujy,forced_ujy_error\n"
        "62886.25,r,20.1,,limit,,\n"
        "62900.25,g,17.00,0.03,positive,575.44,15.90\n"
        "62902.25,r,17.10,0.04,positive,,\n",
        ["ztfg", "ztfr"], 1, {},
    ),
    "Fink": (
        "i:objectId,i:jd,i:fid,i:magpsf,i:sigmapsf,i:diffmaglim,i:isdiffpos,d:tag\n"
        "ZTF31aaaaaab,2462886.75,2,,,20.1,,upperlim\n"
        "ZTF31aaaaaab,2462890.75,2,19.0,0.2,20.1,t,badquality\n"
        "ZTF31aaaaaab,2462900.75,1,17.00,0.03,20.2,t,valid\n"
        "ZTF31aaaaaab,2462902.75,2,17.10,0.04,20.0,t,valid\n",
        ["ztfg", "ztfr"], 1, {},
    ),
    "ALeRCE": (
        json.dumps([
            {"mjd": mjd, "fid": fid, "magpsf": mag, "sigmapsf": error, "magpsf_corr": 16.5,
             "isdiffpos": 1, "corrected": True, "dubious": False, "rb": None}
            for mjd, fid, mag, error in [(62900.25, 1, 17.0, 0.03), (62902.25, 2, 17.1, 0.04)]
        ]),
        ["ztfg", "ztfr"], 0, {},
    ),
    "ANTARES": (
        "alert_id,ant_mjd,ant_passband,ant_mag,ant_magerr,ant_maglim\n"
        "ztf_upper_limit:1,62886.25,R,,,20.1\n"
        "ztf_candidate:2,62900.25,g,17.00,0.03,20.2\n"
        "ztf_candidate:3,62902.25,R,17.10,0.04,20.0\n",
        ["ztfg", "ztfr"], 1, {},
    ),
    "ZTF SN Ia DR2": (
        "mjd filter flux flux_err ZP flag mag mag_err field_id rcid flux_offset err_scale\n"
        "62890.25 ztfr 9000.0 900.0 30 2 20.11 0.1 600 12 -3.5 1.1\n"
        "62900.25 ztfg 158489.3 4379.2 30 1024 17.00 0.03 600 12 12.5 1.1\n"
        "62902.25 ztfr 144544.0 5325.2 30 0 17.10 0.04 600 12 -3.5 1.1\n",
        ["ztfg", "ztfr"], 0, {},
    ),
    "Bright Transient Survey": (
        "jd,fnu_microJy,fnu_microJy_unc,passband,programid,zpdiff,flags\n"
        "2462880.75,-999,-999,ZTF_g,1,26.1,0\n"
        "2462890.75,80.0,9.0,ZTF_g,1,26.1,64\n"
        "2462900.75,575.44,15.90,ZTF_g,1,26.1,0\n"
        "2462902.75,524.81,19.33,ZTF_r,1,26.1,0\n",
        ["ztfg", "ztfr"], 0, {"column": ["quality=flags"]},
    ),
    "ZTF light curves from IRSA": (
        "\\catalog = ztf_objects\n"
        "|mjd     |mag   |magerr|catflags|filtercode|\n"
        "|double  |float |float |int     |char      |\n"
        " 62890.25 19.00  0.20   32768    zg         \n"
        " 62900.25 17.00  0.03   0        zg         \n"
        " 62902.25 17.10  0.04   0        zr         \n",
        ["zg", "zr"], 0, {},
    ),
    "ASAS-SN Sky Patrol 2": (
        "JD,Flux,Flux Error,Mag,Mag Error,Limit,FWHM,Filter,Quality,Camera\n"
        "2462890.75,3.0,0.1,15.2,0.04,17.9,1.5,g,B,bx\n"
        "2462900.75,0.575,0.016,17.00,0.03,18.5,1.5,g,G,bx\n"
        "2462902.75,0.525,0.019,17.10,0.04,18.4,1.5,g,G,bx\n",
        ["g", "g"], 0, {},
    ),
    "AAVSO": (
        "JD,Magnitude,Uncertainty,HQuncertainty,Band,Observer Code,Validation Flag,HJD,Star Name\n"
        "2462886.75,<17.5,,,V,AAA,V,,SN 2034cd\n"
        "2462900.75,17.00,0.03,,B,AAA,V,,SN 2034cd\n"
        "2462902.75,17.10,0.04,,V,AAA,Z,,SN 2034cd\n",
        ["B", "V"], 1, {"column": ["unused=Validation Flag"]},
    ),
    "Swift SOUSA": (
        "# Magnitudes are on the UVOT Vega system\n"
        "# Filter MJD[days] Mag MagErr 3SigMagLim 0.98SatLim[mag] Rate[c/s] RateErr[c/s]\n"
        "UVW2 62886.25 NULL NULL 20.1 11.1 0.01 0.02\n"
        "UVW1 62900.25 17.00 0.03 20.2 11.1 1.5 0.04\n"
        "B 62902.25 17.10 0.04 19.5 12.8 6.4 0.2\n",
        ["UVW1", "B"], 1, {},
    ),
    "snfit": (
        "@SN 2034cd\n@Z_HELIO 0.03\n@MWEBV 0.05\n"
        "#Date :\n#Flux :\n#Fluxerr :\n#ZP :\n#Filter :\n#MagSys :\n#end\n"
        "62900.25 1584.893 43.792 25 SDSS::g AB\n62902.25 1445.440 53.252 25 SDSS::r AB\n",
        ["sdssg", "sdssr"], 0, {"ebv_scale": "sfd98"},
    ),
    "lcogtsnpipe": (
        "dateobs jd mag dmag telescope filter magtype\n"
        "2031-02-03 2462900.75 17.00 0.03 1m0-04 B 1\n"
        "2031-02-05 2462902.75 17.10 0.04 1m0-04 gp 1\n",
        ["B", "gp"], 0, {},
    ),
    "Lick, a column for each band": (
        "MJD\tB\tEB\tV\tEV\tSYSTEM_NAME\n62900.25\t17.00\t0.03\tNaN\tNaN\tkait4\n"
        "62902.25\tNaN\tNaN\t17.10\t0.04\tkait4\n",
        ["B", "V"], 0, {},
    ),
    "journal table with errors in brackets": (
        "Table 3\nPhotometry of an invented supernova\n\n"
        "JD\tPhase\tB\tV\tTelescope\n(2,450,000+)\t(days)\t(mag)\t(mag)\t\n"
        "12900.75\t-1.0\t17.000(030)\t...\tNorth\n12902.75\t1.0\t...\t17.100(40)\tNorth\n\n"
        "Note. Uncertainties are in units of 0.001 mag. No extinction correction was applied.\n",
        ["B", "V"], 0, {},
    ),
    "deluxetable": (
        "\\begin{deluxetable}{lccc}\n\\tablecaption{Photometry}\n"
        "\\tablehead{\\colhead{UT Date} & \\colhead{MJD} & \\colhead{$g$} & \\colhead{$r$}}\n"
        "\\startdata\n"
        "2031 Jan 20 & 62886.25 & $>20.1$ & \\nodata \\\\\n"
        "2031 Feb 3 & 62900.25 & $17.00 \\pm 0.03$ & \\nodata \\\\\n"
        "2031 Feb 5 & 62902.25 & \\nodata & 17.10 (0.04)\\tablenotemark{a} \\\\\n"
        "\\enddata\n\\end{deluxetable}\n",
        ["g", "r"], 1, {},
    ),
    "machine-readable table, a column for each band": (
        format_mrt(
            [
                "  1-  8 F8.2  d    MJD     Modified Julian Date",
                " 10- 10 A1    ---  l_Bmag  Limit flag on Bmag",
                " 11- 15 F5.2  mag  Bmag    ? B magnitude",
                " 17- 19 I3    mmag e_Bmag  ? Uncertainty in Bmag",
                " 21- 25 F5.2  mag  rmag    ? r magnitude",
                " 27- 29 I3    mmag e_rmag  ? Uncertainty in rmag",
            ],
            ["62886.25 >20.10", "62900.25  17.00  30", "62902.25            17.10  40"],
        ),
        ["B", "r"], 1, {},
    ),
    "VizieR": (
        "#RESOURCE=yCat_invented\n#Column\tJD\t(F10.2)\tJulian date\n\n"
        "SN|JD|Filt|l_mag|mag|e_mag\n |d| | |mag|mag\n------|----------|-|-|-----|----\n"
        "2034cd|2462886.75|V|>|20.10|    \n2034cd|2462900.75|B| |17.00|0.03\n"
        "2034cd|2462902.75|V| |17.10|0.04\n",
        ["B", "V"], 1, {},
    ),
    "aligned columns with blanks": (
        "# JD-2400000      B    err      V    err\n"
        "    62900.75  17.00   0.03\n"
        "    62902.75                17.10   0.04\n",
        ["B", "V"], 0, {},
    ),
    "no headings": (
        "B 62900.25 17.00 0.03\nV 62902.25 17.10 0.04\n",
        ["B", "V"], 0, {"column": ["band=1, mjd=2, mag=3, mag_err=4"]},
    ),
}  # fmt: skip

# Each has one supernova, 2034cd, at RA 150°, Dec -0.5° and a heliocentric redshift of 0.03.
CATALOGS = {
    "Bright Transient Survey": (
        "\nZTFID,IAUID,RA,Dec,peakt,peakfilt,peakmag,peakabs,duration,type,redshift,b,A_V\n"
        "ZTF31aaaaaab,SN2034cd,10:00:00.00,-00:30:00.0,4900.5,g,17.0,-19,>30,SN Ia,0.03,40,0.1\n"
    ),
    "JLA and Pantheon": (
        "#name zcmb zhel dz mb dmb x1 dx1 color dcolor 3rdvar cov_m_s set ra dec biascor\n"
        "sn2034cd 0.0311 0.03 0 16.5 0.1 0.5 0.1 0.02 0.02 10.5 0.001 3 150.0 -0.5 0.0\n"
    ),
    "TNS search": (
        '"ID","Name","RA","DEC","Obj. Type","Redshift","Host Name","Host Redshift",'
        '"Disc. Internal Name","Discovery Mag/Flux","Discovery Filter","Discovery Date (UT)"\n'
        '"1","SN 2034cd","10:00:00.000","-00:30:00.00","SN Ia","0.03","","0.031",'
        '"ATLAS31abc","18.5","orange-ATLAS","2031-01-25 06:00:00.000"\n'
    ),
    "machine-readable table": format_mrt(
        [
            "  1-  6 A6    ---    SN   Name",
            "  8-  9 I2    h      RAh  Hour of right ascension (J2000)",
            " 11- 12 I2    min    RAm  Minute of right ascension (J2000)",
            " 14- 17 F4.1  s      RAs  Second of right ascension (J2000)",
            " 19- 19 A1    ---    DE-  Sign of the declination (J2000)",
            " 20- 21 I2    deg    DEd  Degree of declination (J2000)",
            " 23- 24 I2    arcmin DEm  Arcminute of declination (J2000)",
            " 26- 27 I2    arcsec DEs  Arcsecond of declination (J2000)",
            " 29- 32 F4.2  ---    z    Heliocentric redshift",
            " 34- 38 F5.2  mag    mu   Distance modulus, from the CMB frame",
        ],
        ["2034cd 10 00 00.0 -00 30 00 0.03 35.60"],
    ),
}


def sort_detections(reading):
    """Return the MJD, band, magnitude and error of each detection, and the number of limits."""
    points = [
        (mjd, band, to_magnitude(flux), 2.5 / np.log(10) * flux_err / flux)
        for curve in reading.photometry
        for mjd, band, flux, flux_err in zip(
            curve.mjd, curve.band, curve.flux, curve.flux_err, strict=True
        )
    ]
    detections = sorted(point for point in points if np.isfinite(point[3]))
    return detections, len(points) - len(detections)


@pytest.mark.parametrize(
    ("content", "bands", "limit_count", "options"), PHOTOMETRY.values(), ids=PHOTOMETRY
)
def test_published_photometry_loads_with_at_most_the_option_that_the_refusal_names(
    content, bands, limit_count, options
):
    if options:
        with pytest.raises(BadFile) as raised:
            read_content(content, "SN2034cd_lc.txt")
        assert [raised.value.option] == list(options)
    detections, actual_limit_count = sort_detections(
        read_content(content, "SN2034cd_lc.txt", **options)
    )
    mjds, actual_bands, magnitudes, errors = zip(*detections, strict=True)
    assert (list(actual_bands), actual_limit_count) == (bands, limit_count)
    np.testing.assert_allclose(
        [mjds, magnitudes, errors], [[62900.25, 62902.25], [17, 17.1], [0.03, 0.04]], 0, 1e-4
    )


@pytest.mark.parametrize("content", CATALOGS.values(), ids=CATALOGS)
def test_published_catalogs_load_without_options(content):
    (claim,) = read_content(content).claims
    assert (claim.name, claim.ra, claim.dec, claim.z_helio) == ("2034cd", 150, -0.5, 0.03)
    assert claim.mw_ebv is None
