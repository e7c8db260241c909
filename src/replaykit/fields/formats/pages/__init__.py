"""HTML pages and their forms, and the partial updates that JSF and ASP.NET send instead."""
