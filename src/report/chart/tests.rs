use super::*;

fn ticks(axis: Axis, values: [f64; 2]) -> String {
    axis.scale(&values, 6).ticks.into_iter().map(|(_, name)| name).collect::<Vec<_>>().join(" | ")
}

fn attribute(element: &str, name: &str) -> f64 {
    element.split(&format!(" {name}=\"")).nth(1).unwrap().split('"').next().unwrap().parse().unwrap()
}

#[test]
fn ticks_are_round_and_carry_their_unit() {
    assert_eq!(ticks(Axis::linear(""), [0.1, 0.47]), "0 | 0.1 | 0.2 | 0.3 | 0.4 | 0.5");
    assert_eq!(ticks(Axis::linear(""), [0.0, 2.4e6]), "0 | 0.5M | 1M | 1.5M | 2M | 2.5M");
    assert_eq!(ticks(Axis::linear("").percent(), [-0.07, 0.1]), "−10% | −5% | 0% | 5% | 10%");
    assert_eq!(ticks(Axis::linear("").whole(), [1.0, 2.0]), "0 | 1 | 2");
    assert_eq!(ticks(Axis::log2("").bytes(), [262_144.0, 2_097_152.0]), "256 KiB | 512 KiB | 1 MiB | 2 MiB");
    assert_eq!(ticks(Axis::log2(""), [8192.0, 32_768.0]), "8192 | 16,384 | 32,768");
    assert_eq!(ticks(Axis::log10(""), [0.01, 1e4]), "0.01 | 0.1 | 1 | 10 | 100 | 1000 | 10K");
}

#[test]
fn stacked_bars_meet_and_are_as_long_as_their_values() {
    let chart = Chart::new("", Axis::linear(""), Axis::categories("", ["only"])).stacked();
    let svg = chart.with(Series::bars("", [1.0])).with(Series::bars("", [3.0])).inline(WIDE);
    let bars: Vec<_> = svg.lines().filter(|line| line.contains("<rect")).collect();
    // Each gives up one unit to the hairline between them.
    let [first, second] = [0, 1].map(|bar| (attribute(bars[bar], "x"), attribute(bars[bar], "width") + 1.0));
    assert!((first.0 + first.1 - second.0).abs() < 0.2 && (second.1 / first.1 - 3.0).abs() < 0.01, "{svg}");
}

#[test]
fn the_labels_of_dots_in_one_place_do_not_cover_each_other() {
    let dots = (0..6).map(|index| Point::new(1.0, 1.0).label(format!("dot {index}")));
    let [x, y] = ["x", "y"].map(|title| Axis::linear(title).including(2.0));
    let svg = Chart::new("", x, y).with(Series::dots("", dots)).svg();
    let labels = svg.lines().filter(|line| line.starts_with("<text") && line.contains(">dot "));
    let width = Font::LABEL.width("dot 0");
    let places: Vec<_> = labels
        .map(|label| {
            let shift = [("\"end\"", -0.5), ("\"middle\"", 0.0)].into_iter().find(|it| label.contains(it.0));
            let x = attribute(label, "x") + width * shift.map_or(0.5, |(_, shift)| shift);
            Rect::around((x, attribute(label, "y")), width - 1.0, 12.0)
        })
        .collect();
    assert_eq!(places.len(), 6);
    assert!(places.iter().all(|own| places.iter().filter(|other| own.meets(**other)).count() == 1), "{svg}");
}

#[test]
fn a_label_rather_lies_on_a_line_than_points_across_another_label() {
    let mut labels = labels::Labels::within(Rect::between((0.0, 0.0), (200.0, 14.0)));
    labels.avoid_line([(0.0, 7.0), (95.0, 7.0)]);
    let mut canvas = Canvas::new(200.0);
    for label in ["right", "left"] {
        labels.beside(&mut canvas, (100.0, 7.0), 4.0, label);
    }
    let svg = canvas.element("");
    assert!(attribute(svg.lines().find(|line| line.contains(">left<")).unwrap(), "x") < 100.0, "{svg}");
}

#[test]
fn any_values_give_finite_coordinates() {
    let values = [0.0, 1.0, -3.0, 1e-300, 1e-95, 1e99, f64::MAX, f64::NAN, f64::INFINITY];
    let axes = || {
        [Axis::linear(""), Axis::linear("").tight().bytes(), Axis::log2(""), Axis::categories("", ["a", "b"])]
    };
    for (x, y) in axes().into_iter().flat_map(|x| axes().map(|y| (x.clone(), y))) {
        for (a, b) in values.into_iter().flat_map(|a| values.map(|b| (a, b))) {
            let points = || [Point::new(a, b).weight(a).spread(a, b).label("label"), Point::new(1.0, a)];
            let chart = Chart::new("", x.clone(), y.clone())
                .with_all([
                    Series::line("", points()),
                    Series::area("", points()),
                    Series::bars_at("", points()).open(),
                ])
                .guide(Guide::through([(a, b), (b, a)], "guide"));
            let svg = chart.inline(NARROW);
            assert!(!svg.contains("NaN") && !svg.contains("inf"), "{a} {b}\n{svg}");
        }
    }
    assert!(Chart::new("", Axis::log2("x"), Axis::linear("y")).svg().contains(">no data<"));
}

#[test]
fn names_stay_text() {
    const NAME: &str = "<b a='\"&\u{1}\u{ffff}";
    let chart = Chart::new(NAME, Axis::categories(NAME, [NAME]), Axis::linear(NAME).unit(NAME))
        .about(NAME)
        .with(Series::dots(NAME, [Point::new(0.0, 1.0).label(NAME)]))
        .guide(Guide::horizontal(2.0, NAME));
    for svg in [chart.svg(), chart.inline(NARROW)] {
        assert!(
            svg.contains("&#60;b a=&#39;&#34;&#38;")
                && !svg.contains("<b")
                && !svg.contains(['\u{1}', '\u{ffff}'])
        );
    }
}

#[test]
fn each_cause_has_a_colour_of_its_own() {
    let causes = "base dependences ports branch decode icache tlb stores l1d l2 l3 l4 dram".split(' ');
    assert_eq!(causes.map(Colour::cause).collect::<rustc_hash::FxHashSet<_>>().len(), 13);
    assert_eq!(Colour::cause("L1"), Colour::cause("l1d"));
}
