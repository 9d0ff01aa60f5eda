from chandlery.plots.light_curves import plot_salt_fit


def test_the_light_curve_plot_marks_a_rejected_point(survey, write_photometry):
    survey.ingest(write_photometry(extra_rows=["54994.3,B,13.0,0.02,"]))
    layers = survey.backend.read(plot_salt_fit, "2020aa").layers
    assert (layers[-1].name, list(layers[-1].x)) == ("rejected", [54994.3])
    assert layers[-1].y[0] == min(layers[0].y)


def test_each_plotted_point_links_to_its_own_point_id(survey, write_photometry):
    equal_rows = ["55001.5,B,16.0,0.02,", "55001.5,V,16.0,0.02,"]
    simultaneous_rows = ["55001.5,B,16.1,0.03,", "55001.5,B,16.2,0.01,"]
    survey.ingest(write_photometry(extra_rows=equal_rows + simultaneous_rows))
    rows = survey.sql("SELECT point_id, band, mag FROM survey.photometry WHERE mjd = 55001.5")
    point_ids = {(row["band"][-1].upper(), row["mag"]): row["point_id"] for row in rows}
    plotted = {
        layer.name.split()[0][-1].upper(): [
            point_id
            for mjd, _, point_id in sorted(zip(layer.x, layer.y, layer.links.ids, strict=True))
            if mjd == 55001.5
        ]
        for layer in survey.backend.read(plot_salt_fit, "2020aa").layers
        if layer.name
    }
    assert plotted["B"] == [point_ids["B", mag] for mag in (16.0, 16.1, 16.2)]
    assert plotted["V"] == [point_ids["V", 16.0]]
