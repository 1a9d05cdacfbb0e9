Rails.application.routes.draw do
  get "up" => "rails/health#show"
  resources :posts, only: %i[index show]
  get "pages/:slug" => "pages#show", as: :page
  resource :feed, only: :show
  mount ->(_env) { [200, {}, ["pong"]] }, at: "/ping"
end
