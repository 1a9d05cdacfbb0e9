/* The files of viewer/, as cmake/bundle-viewer.cmake joins them. Each is UTF-8 and ends with NUL.
 */
#ifndef TOOL_VIEWS_HTML_ASSETS_H
#define TOOL_VIEWS_HTML_ASSETS_H

extern const unsigned char html_script[];
extern const unsigned char html_styles[];

#endif
