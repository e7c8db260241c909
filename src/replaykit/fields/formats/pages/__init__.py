"""HTML pages and their forms, and the partial updates that JSF and ASP.NET send instead.

`html_page` lists a page's values, each with its extractor. `html_form` works out what a browser
would send for a form, and `html_excerpt` spares replay from parsing a whole page for that. `jsf`
and `aspnet` read a partial update as the page that its fragments would make. `postbacks` has what
those two share.

For example, `<input type="hidden" name="csrf" value="k3J9">` gives the value `k3J9`, with the
extractor `{html_input: csrf}`. That also finds the control in a partial update.
"""
