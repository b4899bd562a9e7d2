//! A game's docs as part of a page. They are a stranger's text, so no HTML of theirs gets through.

use maud::{Markup, PreEscaped};
use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

pub fn markdown(source: &str) -> Markup {
    // The page's own headings come first.
    let lowered = |level: HeadingLevel| {
        HeadingLevel::try_from(level as usize + 2).unwrap_or(HeadingLevel::H6)
    };
    let events = Parser::new_ext(source, Options::ENABLE_TABLES).filter_map(|event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
        // An image leaves its description.
        Event::Start(Tag::Image { .. }) | Event::End(TagEnd::Image) => None,
        Event::Start(Tag::Link {
            link_type,
            dest_url,
            title,
            id,
        }) => {
            let is_on_the_web = ["https://", "http://"]
                .iter()
                .any(|it| dest_url.starts_with(it));
            let dest_url = if is_on_the_web { dest_url } else { "#".into() };
            Some(Event::Start(Tag::Link {
                link_type,
                dest_url,
                title,
                id,
            }))
        }
        // An alignment would become a style, which the page's policy refuses.
        Event::Start(Tag::Table(_)) => Some(Event::Start(Tag::Table(Vec::new()))),
        Event::Start(Tag::Heading {
            level,
            id,
            classes,
            attrs,
        }) => Some(Event::Start(Tag::Heading {
            level: lowered(level),
            id,
            classes,
            attrs,
        })),
        Event::End(TagEnd::Heading(level)) => Some(Event::End(TagEnd::Heading(lowered(level)))),
        other => Some(other),
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    PreEscaped(html)
}

#[cfg(test)]
mod tests {
    #[test]
    fn markup_is_kept_and_html_scripts_and_images_are_not() {
        let html =
            super::markdown("# A *b* <i>\n\n[c](javascript:d) ![e](https://f/g) [h](https://i)").0;
        let paragraph = r##"<p><a href="#">c</a> e <a href="https://i">h</a></p>"##;
        assert_eq!(
            html,
            format!("<h3>A <em>b</em> &lt;i&gt;</h3>\n{paragraph}\n")
        );
    }
}
